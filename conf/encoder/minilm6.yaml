# 6 layers of 384, English, Apache-2.0. Half the time of minilm.
defaults:
  - pretrained
  - _self_
name: sentence-transformers/all-MiniLM-L6-v2
learning_rate: 2.0e-4
