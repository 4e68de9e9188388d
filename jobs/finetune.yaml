# All of ResNet-101, on four GPUs, in the field's batches of 128. Submitting it again resumes.
# First: zslray data push cub. The images' folder must be at this path on the head node.
command: >-
  zslray finetune --data cub --images /mnt/data/CUB_200_2011/images --backbone microsoft/resnet-101
  --recipe gpu --workers 4 --set batch_size=32 --name resnet-101-cub
