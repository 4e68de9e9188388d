# First: zslray data push cub. Submitting it again resumes the runs.
command: zslray train bivaegan --data cub --recipe cub --seeds 3 --name bivaegan-cub
