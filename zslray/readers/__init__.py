"""Users' files and the benchmarks', read into tables of samples and of classes."""
