"""A person's review of a run's pool, from Python or in the browser."""
