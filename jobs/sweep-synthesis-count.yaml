# Generated samples a class; each seed trains once. First: zslray data push cub.
command: >-
  zslray sweep bivaegan --data cub --recipe cub --vary synthesis_count=10,50,100,400,1000,3000
  --seeds 3 --name synthesis-count-cub
