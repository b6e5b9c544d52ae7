# @package _global_
# The reference network on cuDNN, or on the native kernel where there is no GPU.
model:
  name: cudnn_lstm
  kernel: cudnn
