# @package _global_
# The linear member alone, calibrated and with thresholds. It needs no TensorFlow.
# Scores and times: docs/accuracy.md.
model:
  name: linear
  members: [baseline]
