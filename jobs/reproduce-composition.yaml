# First: zslray data push cub-regions. Submitting it again skips the runs that have finished.
command: zslray reproduce composition --data cub-regions --seeds 3
