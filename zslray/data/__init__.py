"""The Dataset, its splits and its store."""

# The papers' architecture. It stands here so that --help can show it without importing NumPy.
BACKBONE = "microsoft/resnet-101"
