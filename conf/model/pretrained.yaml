# @package _global_
# The default recipe, with the network started from an English model's token vectors, and with a
# frozen sentence encoder as a third member.
# Scores and times: docs/accuracy.md.
defaults:
  - auto
  - _self_
model:
  name: pretrained
  members: [network, sentences]
  embedding_size: 384
tokenizer:
  pretrained: sentence-transformers/all-MiniLM-L6-v2
train:
  learning_rate: 0.005
