#!/bin/bash
# A Ray cluster on a Slurm job's nodes, for one command:
#   sbatch --nodes 2 --cpus-per-task 8 --gpus-per-node 1 clusters/slurm.sbatch train joint --data cub --name a
# It needs zslray on the PATH, ZSLRAY_STORAGE and MLFLOW_TRACKING_URI. docs/clusters.md has the rest.
#SBATCH --ntasks-per-node 1
set -euo pipefail

export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
RAY_AUTH_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
# Jobs may share a node, so each has ports of its own.
port=$((20000 + SLURM_JOB_ID % 5000 * 2))
read -r head _ < <(hostname --ip-address)
export RAY_AUTH_TOKEN RAY_ADDRESS=$head:$port
node=(--block --num-cpus "$SLURM_CPUS_ON_NODE" --num-gpus "${SLURM_GPUS_ON_NODE:-0}")
node+=(--min-worker-port 0 --max-worker-port 0 --dashboard-agent-listen-port 0)

# Slurm ends these when the script does. Ray retries until its head is there.
ray start --head --node-ip-address "$head" --port $port --ray-client-server-port $((port + 1)) \
  --include-dashboard false "${node[@]}" &
if ((others = SLURM_JOB_NUM_NODES - 1)); then
  srun --nodes $others --ntasks $others --cpus-per-task "$SLURM_CPUS_ON_NODE" --exclude "$SLURMD_NODENAME" \
    ray start --address "$RAY_ADDRESS" "${node[@]}" &
fi

# A cluster that can't grow refuses at once what it has no room for, so all nodes must be there.
timeout 600 python - <<PYTHON
import time, ray
ray.init(logging_level="error")
while len(ray.nodes()) < $SLURM_JOB_NUM_NODES:
    time.sleep(1)
PYTHON
zslray "$@"
