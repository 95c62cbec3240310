# 12 layers of 384, English, Apache-2.0.
defaults:
  - pretrained
  - _self_
name: sentence-transformers/all-MiniLM-L12-v2
learning_rate: 1.5e-4
