# @package _global_
# The reference network on the fastest kernel that the machine has.
model:
  name: lstm
