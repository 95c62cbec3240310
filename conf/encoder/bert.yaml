# 12 layers of 768, English, Apache-2.0. Four times the arithmetic of minilm.
defaults:
  - pretrained
  - _self_
name: google-bert/bert-base-uncased
