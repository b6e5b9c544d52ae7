"""The network's training step and prediction as compiled code, for any CPU.

Python's side is `network` (prediction), `learner`, `parameters` and `workspace`. Compiled code
starts in `phases`, which calls `embedding`, `lstm`, `pooling`, `attention` and `output`.

Why it is fast:
- A group of 8 documents stops at its own longest. It goes forwards through time and straight back,
  while its states are still in the cache.
- Each distinct token is projected once. About a quarter are distinct, which halves the arithmetic.
- Products in int16 do twice the multiplications in an instruction.
- Threads take tasks from a shared list, and one task sums each part of a gradient. So no thread
  keeps a copy of a gradient, and the number of threads does not change a bit.

On abstracts, a step reaches about 55% of the CPU's int16 limit. Going through time takes half of
it, summing the gradients 30% and the projection 15%. So int8 could make an epoch at most 1.3 times
as fast. Prediction stays in float32, since int16 gains 7% and uses most of an export's tolerance.
"""

from textclf.native.program import Program

make_plan = Program(f"{__name__}.planning", "make_plan")
predict = Program(f"{__name__}.phases", "predict")
add_gradients = Program(f"{__name__}.phases", "add_gradients")
apply_adam = Program(f"{__name__}.adam", "apply_adam")
