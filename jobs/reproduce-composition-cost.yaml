# First: zslray data push deepfashion. Submitting it again skips the runs that have finished.
command: zslray reproduce composition-cost --data deepfashion --seeds 3
