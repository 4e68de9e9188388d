# First: zslray data push cub-regions. Submitting it again resumes the runs.
command: zslray train joint --data cub-regions --seeds 3 --name joint-cub-regions
