# @package _global_
# The default: the linear baseline, blended with an LSTM where that helps. It downloads nothing.
# textclf/members/lstm/trainer.py chooses the rest. Scores and times: docs/accuracy.md.
model:
  name: auto
  baseline: true
  word_dropout: 0.1
train:
  adapt: true
  learning_rate: 0.011
