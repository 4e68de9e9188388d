"""The Dataset, its store, and one reader per file format."""
