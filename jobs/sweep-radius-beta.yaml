# Bi-VAEGAN's r and β. First: zslray data push cub. Submitting it again resumes the sweep.
command: >-
  zslray sweep bivaegan --data cub --recipe cub --vary radius=1,3,10,30,100
  --vary beta=0.01,0.1,1,10,100 --seeds 3 --gpus 0.25 --name radius-beta-cub
