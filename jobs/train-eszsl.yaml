# First: zslray data push cub. Submitting it again resumes the runs.
command: zslray train eszsl --data cub --seeds 3 --name eszsl-cub
