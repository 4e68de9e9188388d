# First: zslray data push cub. Submitting it again resumes the search.
command: >-
  zslray tune f-vaegan --data cub --trials 50 --seeds 3 --gpus 0.25
  --name f-vaegan-cub-search
