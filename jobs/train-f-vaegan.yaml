# First: zslray data push cub. Submitting it again resumes the runs.
command: >-
  zslray train f-vaegan --data cub --recipe cub --seeds 3
  --name f-vaegan-cub
