# @package _global_
# The default recipe, started from an English model's token vectors.
# Scores and times: docs/accuracy.md.
defaults:
  - auto
  - _self_
model:
  name: pretrained
  embedding_size: 384
tokenizer:
  pretrained: sentence-transformers/all-MiniLM-L6-v2
train:
  learning_rate: 0.005
