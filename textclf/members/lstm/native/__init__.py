"""The network's training step and prediction as compiled code, for any CPU.

Python's side is `network` (prediction), `learner`, `parameters` and `workspace`. Compiled code
starts in `phases`, which calls `embedding`, `lstm`, `pooling`, `attention` and `output`.
"""
