# AWS: a small head, and spot workers that come and go with the study. docs/cluster.md has the steps and the costs.
cluster_name: dfu-ray
auth_mode: token
max_workers: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1  # EDIT: where your data may be kept
  # Otherwise nodes are only stopped, and their disks stay, patients' data included.
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 4}
    node_config:
      InstanceType: m6i.xlarge
      # EDIT: the Deep Learning Base GPU AMI (Ubuntu 24.04) of your region. docs/cluster.md shows how to look it up.
      ImageId: &image ami-EDIT
      MetadataOptions: &metadata {HttpTokens: required}
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true, DeleteOnTermination: true}
  # Either type of a kind can stand in for the other when spot capacity runs out. Both cards have bfloat16.
  gpu-g5: &gpu
    min_workers: 0
    max_workers: 8
    resources: {CPU: 4, GPU: 1}
    node_config: &spot
      InstanceType: g5.xlarge
      InstanceMarketOptions: {MarketType: spot}
      ImageId: *image
      MetadataOptions: *metadata
      BlockDeviceMappings: *disk
  gpu-g6:
    <<: *gpu
    node_config: {<<: *spot, InstanceType: g6.xlarge}
  cpu-m6i: &cpu
    min_workers: 0
    max_workers: 8
    resources: {CPU: 8}
    node_config: {<<: *spot, InstanceType: m6i.2xlarge}
  cpu-m6a:
    <<: *cpu
    node_config: {<<: *spot, InstanceType: m6a.2xlarge}

# Only the code goes to every node. Run `ray up` from the project's folder.
file_mounts:
  ~/dfu-ray/dfu_ray: dfu_ray
  ~/dfu-ray/studies: studies
  ~/dfu-ray/pyproject.toml: pyproject.toml
  ~/dfu-ray/.python-version: .python-version
  ~/dfu-ray/README.md: README.md
  ~/dfu-ray/install.sh: cluster/install.sh
  ~/dfu-ray/python.sh: cluster/python.sh
rsync_exclude: ["**/__pycache__"]
cluster_synced_files: [~/dfu-ray-versions.txt]

setup_commands: [bash ~/dfu-ray/python.sh]
head_setup_commands: [bash ~/dfu-ray/install.sh head boto3]
worker_setup_commands: [bash ~/dfu-ray/install.sh worker]

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
    --include-dashboard=false --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
