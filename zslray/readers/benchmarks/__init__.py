"""The published benchmarks, each in its own format."""
