"""One module per job that a user has."""
