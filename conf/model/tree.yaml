# @package _global_
# The linear member as a label tree, however few the labels are. Scores and times: docs/labels.md.
defaults:
  - linear
  - _self_
model:
  name: tree
train:
  linear_tree: true
