# First: zslray data push cub. Submitting it again resumes the search.
command: >-
  zslray tune bivaegan --data cub --recipe cub --trials 50 --seeds 3 --gpus 0.25
  --name bivaegan-cub-search
