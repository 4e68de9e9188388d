"""Run at the start of each of the hundreds of Pythons that the tests start, Ray's own included."""

import gc

# As the command line does. Otherwise a sixth of PyTorch's and Ray's imports goes into collections.
gc.set_threshold(100_000, 50, 50)
