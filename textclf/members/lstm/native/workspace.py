"""The memory that batches are worked through in. It grows to fit, and is used again and again."""

import math
from typing import NamedTuple, Self

import numpy as np

from textclf.members.lstm.native import make_plan
from textclf.members.lstm.native.parameters import Parameters
from textclf.members.lstm.native.records import (
    ATTENTION,
    DOCUMENTS,
    GATES,
    GROUP,
    PROJECTION_LAYER,
    TOKENS,
    UNSEEN,
    Batch,
    Layer,
    Network,
    Plan,
    Scratch,
    Tasks,
)
from textclf.native.arrays import OPERAND_TYPES, round_up, zeros
from textclf.native.operands import BLOCK, Blocks, Panels, Rows, new_queue
from textclf.native.target import TILE_COLUMNS, TILE_ROWS

_GROWTH = 1.25  # beyond what is needed, so that memory is seldom allocated
_REGIONS_A_THREAD = 2
_COUNTS = 4


class _Capacity(NamedTuple):
    """How much of a batch fits."""

    documents: int = 0
    slots: int = 0
    steps: int = 0

    def grow_to(self, needed: Self) -> Self:
        """Return room for both, with some to spare wherever it has to grow."""
        sizes = zip(self, needed, strict=True)
        grown = (old if new <= old else round_up(int(new * _GROWTH), GROUP) for old, new in sizes)
        return type(self)(*grown)


class Workspace:
    """The arguments of the functions in `phases`, for one network.

    gradient: where gradients are added up; None for prediction
    label_weights: float32[2, padded labels], as `Network` has them
    """

    def __init__(
        self,
        embedding: np.ndarray,
        weights: Parameters,
        threads: int,
        precision: str = "float32",
        gradient: Parameters | None = None,
        label_weights: np.ndarray | None = None,
    ) -> None:
        self._embedding, self._weights, self._gradient = embedding, weights, gradient
        self._threads, self._dtype = threads, OPERAND_TYPES[precision]
        self._label_weights = zeros((0, 0)) if label_weights is None else label_weights
        self._places = np.full(len(embedding), UNSEEN, np.int32)
        self._capacity, self._token_capacity = _Capacity(), 0
        self._panels = [self._empty_panels(*layer.shape) for layer in weights.layers()]
        self.tasks = self._list_tasks()

    def load(self, ids: np.ndarray, lengths: np.ndarray, rows: np.ndarray) -> int:
        """Plan for some rows of a batch, the longest first, and return the number of groups.

        ids: int32[batch, time], C-contiguous and padded on the right
        lengths: int32[batch], from 1 to `time`
        """
        documents, longest = len(rows), lengths[rows[::GROUP]].tolist()
        slots = sum(round_up(steps * GROUP, BLOCK) for steps in longest)
        capacity = self._capacity.grow_to(_Capacity(len(longest) * GROUP, slots, longest[0]))
        has_grown = capacity != self._capacity
        if has_grown:
            self._capacity, self.plan = capacity, self._empty_plan(capacity)
        plan = self.plan
        plan.rows[:documents], plan.counts[DOCUMENTS] = rows, documents
        plan.lengths[:documents], plan.lengths[documents:] = lengths[rows], 0
        if not make_plan(plan, ids, self._places, self._gradient is not None):
            raise ValueError(f"A token id lies outside the vocabulary of {len(self._places):,}.")
        if plan.counts[TOKENS] > self._token_capacity:
            self._token_capacity = round_up(int(plan.counts[TOKENS] * _GROWTH), BLOCK)
            has_grown = True
        if has_grown:
            self._allocate()
        return len(longest)

    def _allocate(self) -> None:
        shape, weights, capacity = self._weights.shape, self._weights, self._capacity
        gradient, layers = self._gradient or weights, []  # Prediction never writes a gradient.
        for number, (matrix, d_matrix) in enumerate(
            zip(weights.layers(), gradient.layers(), strict=True)
        ):
            rows = self._token_capacity if number == PROJECTION_LAYER else capacity.slots
            blocks = math.ceil(rows / BLOCK) if self._gradient and matrix.size else 0
            inputs = Blocks.empty(blocks, matrix.shape[0], self._dtype)
            d_outputs = Rows.empty(blocks * BLOCK, matrix.shape[1], self._dtype)
            layers.append(Layer(matrix, d_matrix, *self._panels[number], inputs, d_outputs))
        self.network = Network(
            shape,
            self._embedding,
            tuple(layers),
            weights.bias,
            weights.output,
            weights.output_bias,
            gradient.output,
            self._label_weights,
        )
        self.batch = Batch(
            vectors=zeros((self._token_capacity, shape.width)),
            d_vectors=zeros((self._token_capacity, shape.width)),
            projected=zeros((self._token_capacity, weights.bias.shape[1])),
            d_bias=zeros((self._token_capacity // BLOCK, weights.bias.shape[1])),
            features=zeros((capacity.documents, shape.features)),
            logits=zeros((capacity.documents, shape.labels)),
            targets=zeros((capacity.documents, shape.labels)),
            losses=zeros(capacity.documents),
        )
        groups = capacity.documents // GROUP
        self.scratches = [
            self._empty_scratch(capacity.steps if thread < groups else 0)
            for thread in range(self._threads)
        ]

    def _empty_panels(self, inputs: int, outputs: int) -> tuple[Panels, Panels]:
        backward_columns = inputs if self._gradient else 0
        forward = Panels.empty(inputs, outputs, self._dtype)
        return forward, Panels.empty(outputs, backward_columns, self._dtype)

    def _empty_plan(self, capacity: _Capacity) -> Plan:
        directions, tokens = self._weights.shape.directions, min(capacity.slots, len(self._places))
        return Plan(
            rows=zeros(capacity.documents, np.int32),
            lengths=zeros(capacity.documents, np.int32),
            group_starts=zeros(capacity.documents // GROUP, np.int32),
            block_rows=zeros(capacity.slots // BLOCK, np.int32),
            tokens=zeros(tokens, np.int32),
            token_block_rows=zeros(math.ceil(tokens / BLOCK), np.int32),
            slot_tokens=zeros((directions, capacity.slots + GROUP), np.int32),  # with a look ahead
            occurrence_starts=zeros(tokens + 1, np.int32),
            occurrences=zeros((directions, capacity.slots), np.int32),
            counts=zeros(_COUNTS, np.int64),
        )

    def _empty_scratch(self, steps: int) -> Scratch:
        shape, tokens = self._weights.shape, steps * GROUP
        widest = max(max(layer.shape) for layer in self._weights.layers())
        trained_tokens = tokens if self._gradient else 0
        attended_tokens = max(trained_tokens, GROUP) if shape.pooling == ATTENTION else 0
        gate_type = np.int16 if self._dtype is np.int16 else np.float32
        return Scratch(
            rows=zeros((GROUP, widest)),
            operand=Rows.empty(GROUP, max(shape.width, shape.states), self._dtype),
            columns=zeros((widest, TILE_COLUMNS)),
            panel=zeros((BLOCK, TILE_COLUMNS), self._dtype),
            queue=new_queue(),
            gates=zeros((trained_tokens, GATES * shape.states), gate_type),
            cells=zeros((GROUP + tokens, shape.states)),
            hidden=zeros((GROUP + tokens, shape.states)),
            d_hidden=zeros((trained_tokens, shape.states)),
            joined=zeros((attended_tokens, shape.states)),
            scores=zeros((attended_tokens, 2 * shape.labels)),
            d_state=zeros((GROUP, shape.states)),
            d_cell=zeros((GROUP, shape.units)),
            peak_times=zeros((GROUP, shape.states)),
            d_features=zeros((GROUP, shape.features)),
            attention_mask=zeros((GROUP, shape.states)),
            top_keys=zeros((GROUP, shape.labels)),
            attention_sums=zeros((GROUP, shape.labels)),
            attended=zeros((GROUP, shape.labels)),
        )

    def _list_tasks(self) -> Tasks:
        packing = [
            (number, transposed, column)
            for number, both in enumerate(self._panels)
            for transposed, panels in enumerate(both)
            for column in range(0, panels.scales.shape[1], TILE_COLUMNS)
        ]
        regions = np.array(
            [
                (number, *region)
                for number, layer in enumerate(self._weights.layers())
                if layer.size
                for region in _regions(
                    len(layer), layer.shape[1], _REGIONS_A_THREAD * self._threads
                )
            ]
        )
        is_kernel = regions[:, 0] == PROJECTION_LAYER
        return Tasks(np.array(packing), regions[~is_kernel], regions[is_kernel])


def _regions(rows: int, columns: int, count: int) -> list[tuple[int, int, int, int]]:
    """Cut a matrix into about `count` regions of whole tiles: by columns, and then by rows."""

    def spans(size: int, unit: int, parts: int) -> list[tuple[int, int]]:
        pieces = np.array_split(np.arange(0, size, unit), min(parts, size // unit))
        return [(int(piece[0]), int(piece[-1]) + unit) for piece in pieces]

    column_spans = spans(columns, TILE_COLUMNS, count)
    row_spans = spans(rows, TILE_ROWS, math.ceil(count / len(column_spans)))
    return [(*row_span, *column_span) for column_span in column_spans for row_span in row_spans]


def checked_batch(ids: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a batch as `Workspace.load` wants it, or refuse one that could be read beyond."""
    ids, lengths = np.array(ids, np.int32, order="C"), np.array(lengths, np.int32)
    if ids.ndim != 2 or lengths.shape != ids.shape[:1] or not len(lengths):
        raise ValueError("A batch needs a row of ids and a length for each of its documents.")
    if lengths.min() < 1 or lengths.max() > ids.shape[1]:
        raise ValueError(f"A document's length lies outside 1 to {ids.shape[1]}.")
    return ids, lengths
