# First: zslray data push cub. Submitting it again resumes the runs.
command: >-
  zslray train tf-vaegan --data cub --recipe cub --seeds 3
  --name tf-vaegan-cub
