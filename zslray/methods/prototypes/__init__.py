"""Class prototypes: regressed from the class vectors, then refined on the pool."""
