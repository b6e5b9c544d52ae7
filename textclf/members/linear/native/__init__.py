"""Weighing n-grams, clustering labels, fitting and predicting, as compiled code."""

from typing import NamedTuple

import numpy as np

from textclf.native.program import Program


class Problem(NamedTuple):
    """The state of one block of labels, one in each lane of a vector."""

    rows: np.ndarray  # int64[examples], of the matrix
    targets: np.ndarray  # float32[examples, LANES]: 1, -1, or 0 where it is not for that label
    softness: np.ndarray  # float32[examples]: 1 / (2 C), where C includes the example's weight
    duals: np.ndarray  # float32[examples, LANES], starting at 0
    curvatures: np.ndarray  # float32[examples, LANES], 0 until they have been worked out
    weights: np.ndarray  # float32[features, LANES], starting at 0
    emphasis: np.ndarray  # bfloat16[features, LANES]
    bias: np.ndarray  # float32[1, LANES], starting at 0


tally = Program(f"{__name__}.features", "tally")
weigh = Program(f"{__name__}.features", "weigh")
SPARE_ENTRIES = 12  # beyond a text's own, which `multiply` looks ahead to
multiply = Program(f"{__name__}.features", "multiply")
emphasise = Program(f"{__name__}.solver", "emphasise")
descend = Program(f"{__name__}.solver", "descend")
list_weights = Program(f"{__name__}.solver", "list_weights")
add_columns = Program(f"{__name__}.solver", "add_columns")
sum_documents = Program(f"{__name__}.clustering", "sum_documents")
compare_halves = Program(f"{__name__}.clustering", "compare_halves")

score_children = Program(f"{__name__}.tree", "score_children")
index_children = Program(f"{__name__}.tree", "index_children")
