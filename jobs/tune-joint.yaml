# First: zslray data push cub-regions. Submitting it again resumes the search.
command: >-
  zslray tune joint --data cub-regions --trials 50 --seeds 3 --gpus 0.25
  --name joint-cub-regions-search
