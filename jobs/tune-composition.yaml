# First: zslray data push cub-regions. Submitting it again resumes the search.
command: >-
  zslray tune composition --data cub-regions --recipe cub --trials 50 --seeds 3 --gpus 0.25
  --name composition-cub-regions-search
