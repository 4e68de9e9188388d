# First: zslray data push cub-regions. Submitting it again resumes the search.
command: >-
  zslray tune dazle --data cub-regions --recipe cub --trials 50 --seeds 3 --gpus 0.25
  --name dazle-cub-regions-search
