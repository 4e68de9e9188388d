# First: zslray data push cub. Submitting it again skips the runs that have finished.
command: zslray reproduce baselines --data cub --seeds 3
