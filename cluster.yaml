# An autoscaling cluster on AWS: a CPU head with MLflow, and spot GPU workers that scale to zero.
# Put your bucket and region below, and run `ray up cluster.yaml` in the checkout.
# docs/clusters.md has the steps. Only SSH is open; the dashboards listen on the head's loopback.
cluster_name: zslray
auth_mode: token
max_workers: 8
idle_timeout_minutes: 10

provider:
  type: aws
  region: us-west-2
  availability_zone: us-west-2a,us-west-2b,us-west-2c
  # `ray down` then stops the head and keeps its disk, with MLflow's database, for the next `ray up`.
  cache_stopped_nodes: true

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    # Jobs' drivers and MLflow run here. Training does not.
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.xlarge
      ImageId: resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      IamInstanceProfile: {Name: zslray-head}
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3, DeleteOnTermination: false}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 8, GPU: 1}
    node_config:
      InstanceType: g6.2xlarge
      ImageId: resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      IamInstanceProfile: {Name: zslray-worker}
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 300, VolumeType: gp3}

file_mounts:
  ~/zslray: .
rsync_exclude: ["**/.git", "**/.git/**"]
rsync_filter: [.gitignore]

setup_commands:
  # A driver can't see node types that have not started, so ZSLRAY_GPUS tells it of the GPUs.
  # Ray's launcher sets OMP_NUM_THREADS=1 in its shells, which would leave each worker one core.
  - |
    printf '%s\n' \
      'export ZSLRAY_BUCKET=my-bucket AWS_DEFAULT_REGION=us-west-2' \
      'export ZSLRAY_STORAGE="s3://$ZSLRAY_BUCKET/zslray?region=$AWS_DEFAULT_REGION"' \
      'export MLFLOW_TRACKING_URI=http://127.0.0.1:5000 MLFLOW_DISABLE_TELEMETRY=true' \
      'export ZSLRAY_GPUS=1 ZSLRAY_WAIT_SECONDS=1800' \
      'unset OMP_NUM_THREADS' \
      'export PATH="$HOME/venv/bin:$PATH"' > ~/zslray.env
  - grep -q zslray.env ~/.bashrc || echo '. ~/zslray.env' >> ~/.bashrc
  # On a GPU, PyTorch has Triton build some kernels, with a C compiler and Python's headers.
  - >-
    sudo apt-get update -q &&
    sudo apt-get -o DPkg::Lock::Timeout=600 install -qy python3-venv python3-dev gcc
  - python3 -m venv ~/venv
  - cd ~/zslray && ~/venv/bin/pip install -q -c constraints.txt '.[images]' boto3==1.45.8

# Empty, or Ray's defaults would install other versions.
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - . ~/zslray.env; ray stop
  # Only drivers talk to MLflow, and they run on the head.
  - >-
    . ~/zslray.env; mkdir -p ~/mlflow;
    MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false nohup flock --nonblock ~/mlflow/lock
    mlflow server --host 127.0.0.1 --port 5000 --workers 2
    --backend-store-uri "sqlite:///$HOME/mlflow/mlflow.db"
    --artifacts-destination "s3://$ZSLRAY_BUCKET/mlflow"
    >> ~/mlflow/server.log 2>&1 < /dev/null &
  - >-
    . ~/zslray.env; ulimit -n 65536;
    ray start --head --port=6379 --object-manager-port=8076 --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml --disable-usage-stats

worker_start_ray_commands:
  - . ~/zslray.env; ray stop
  - . ~/zslray.env; ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076
