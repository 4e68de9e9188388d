# First: zslray data push cub. Submitting it again resumes the runs.
command: zslray train prototypes --data cub --seeds 3 --name prototypes-cub
