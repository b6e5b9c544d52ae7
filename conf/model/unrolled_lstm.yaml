# @package _global_
# Keras' stock LSTM unrolled at tokenizer.max_tokens. The graph grows with that length.
model:
  name: unrolled_lstm
  kernel: unrolled
tokenizer:
  max_tokens: 100
