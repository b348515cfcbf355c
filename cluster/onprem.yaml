# Your own Linux machines, over SSH and without Docker. docs/cluster.md has the steps.
# Each needs rsync, and a python3 with venv.
cluster_name: dfu-ray
auth_mode: token

provider:
  type: local
  head_ip: HEAD_ADDRESS         # EDIT
  worker_ips: [WORKER_ADDRESS]  # EDIT

auth:
  ssh_user: USER                   # EDIT
  ssh_private_key: ~/.ssh/dfu-ray  # EDIT: a key made for this cluster, since the head gets a copy

# Only the code goes to every node. Run `ray up` from the project's folder.
file_mounts:
  ~/dfu-ray/dfu_ray: dfu_ray
  ~/dfu-ray/studies: studies
  ~/dfu-ray/pyproject.toml: pyproject.toml
  ~/dfu-ray/.python-version: .python-version
  ~/dfu-ray/README.md: README.md
  ~/dfu-ray/install.sh: cluster/install.sh
rsync_exclude: ["**/__pycache__"]
cluster_synced_files: [~/dfu-ray-versions.txt]

head_setup_commands: [bash ~/dfu-ray/install.sh head]
worker_setup_commands: [bash ~/dfu-ray/install.sh worker]

# Each node uses the address at which SSH reached it. With Ray's newer autoscaler, no worker ever joins.
head_start_ray_commands:
  - ray stop
  - >-
    RAY_enable_autoscaler_v2=0 ray start --head --port=6379 --node-ip-address=$(echo $SSH_CONNECTION | cut -d' ' -f3)
    --autoscaling-config=~/ray_bootstrap_config.yaml --include-dashboard=false --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - >-
    ray start --address=$RAY_HEAD_IP:6379 --node-ip-address=$(echo $SSH_CONNECTION | cut -d' ' -f3)
    --disable-usage-stats
