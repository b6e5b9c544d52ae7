# @package _global_
# The reference network on the portable fast kernel.
model:
  name: lstm
  kernel: portable
