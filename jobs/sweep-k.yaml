# Composition's related samples; each seed's cells share stage 1. First: zslray data push cub-regions.
command: >-
  zslray sweep composition --data cub-regions --recipe cub --vary k=1,2,5,10,20
  --seeds 3 --name k-cub
