# Jobs side by side on this machine, each on `threads` threads. A job on data=paper needs up to 2 GB.
# python -m slu_lightning -m +experiment=joint_adv lambda=0,0.01,0.1,1.0 hydra/launcher=parallel
defaults:
  - joblib
n_jobs: -1  # one for each core
batch_size: 1
