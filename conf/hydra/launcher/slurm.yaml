# A Slurm job array. Needs the `slurm` extra, and SLU_CACHE_DIR on a file system that the nodes share.
# python -m slu_lightning -m +experiment=joint_adv seed=0,1,2 hydra/launcher=slurm hydra.launcher.partition=cpu
defaults:
  - submitit_slurm
cpus_per_task: ${threads}
mem_gb: 4
timeout_min: 120
max_num_timeout: 3  # a job that runs out of time is queued again, and goes on from its last epoch
array_parallelism: 32
