# A paper's main table. First: zslray data push, for each data set. Submitting it again resumes it.
command: >-
  zslray sweep eszsl prototypes f-vaegan bivaegan --data awa2 cub sun --vary pool=none,mixed
  --seeds 3 --test --gpus 0.25 --name methods
