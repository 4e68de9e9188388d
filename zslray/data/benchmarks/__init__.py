"""The published benchmarks, each in its own format, and the built-in demo."""
