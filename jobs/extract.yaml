# Region features for composition and dazle, encoded on the cluster's GPUs.
# First: zslray data push cub. The images' folder must be at this path on the cluster.
command: >-
  zslray data extract cub --images /mnt/data/CUB_200_2011/images
  --backbone microsoft/resnet-101 --name cub-regions
