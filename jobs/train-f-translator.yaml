# First: zslray data push cub. Submitting it again resumes the runs.
command: zslray train f-translator --data cub --seeds 3 --name f-translator-cub
