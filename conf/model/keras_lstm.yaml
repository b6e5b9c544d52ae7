# @package _global_
# The reference network on Keras' stock LSTM, which the other kernels are tested against.
model:
  name: keras_lstm
  kernel: keras
