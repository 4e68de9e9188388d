"""Classes known by their words alone, and refined on the pool."""
