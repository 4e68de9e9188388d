"""The Dataset, its store, and one reader per file format."""

# The papers' architecture. It stands here so that --help can show it without importing NumPy.
BACKBONE = "microsoft/resnet-101"
