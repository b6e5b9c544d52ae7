# Recipes and the command line are composed on top of the defaults in textclf/config.py.
defaults:
  - model: auto
  - _self_
