# 12 layers of 384, for some fifty languages, Apache-2.0. As fast as minilm, with eight times its vocabulary.
defaults:
  - pretrained
  - _self_
name: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
learning_rate: 1.5e-4
