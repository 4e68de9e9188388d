# First: zslray data push cub-regions. Submitting it again resumes the runs.
command: zslray train composition --data cub-regions --recipe cub --seeds 3 --name composition-cub-regions
