"""Timing each method's step against a plain version of it, and against its floor."""
