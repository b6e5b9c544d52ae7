"""The network's training step and prediction as compiled code, for any CPU.

Python's side is `network` (prediction), `learner`, `parameters` and `workspace`. Compiled code
starts in `phases`, which calls `embedding`, `lstm`, `pooling`, `attention` and `output`.
"""

from textclf.native.program import Program

make_plan = Program(f"{__name__}.planning", "make_plan")
predict = Program(f"{__name__}.phases", "predict")
add_gradients = Program(f"{__name__}.phases", "add_gradients")
apply_adam = Program(f"{__name__}.adam", "apply_adam")
