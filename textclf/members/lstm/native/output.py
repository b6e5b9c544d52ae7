"""The output layer and the loss. They are float32 always, since rare labels' gradients are tiny."""

import numpy as np

from textclf.members.lstm.native.dropout import POOLED_SITE, mask, mask_key
from textclf.members.lstm.native.records import (
    DOCUMENTS,
    GROUP,
    Batch,
    Dropout,
    Group,
    Network,
    Plan,
    Scratch,
)
from textclf.native.compiler import inlined, kernel
from textclf.native.functions import exp, log1p, maximum, sigmoid
from textclf.native.target import LANES
from textclf.native.vectors import absolute, load, splat, store, total, where


@kernel
def compute_logits(
    network: Network, plan: Plan, batch: Batch, group: Group, dropout: Dropout
) -> None:
    """Drop some of the group's features, and write `features @ output + output_bias`."""
    first, last = group.first_document, group.first_document + group.documents
    for row in range(first, last):
        _drop_out(batch.features, row, plan.rows[row], dropout)
        for j in range(0, network.shape.labels, LANES):
            store(batch.logits, row, j, load(network.output_bias, 0, j))
    for feature in range(network.shape.features):
        for row in range(first, last):
            _add_multiple(batch.logits, row, batch.features[row, feature], network.output, feature)


@kernel
def compute_loss(network: Network, batch: Batch, group: Group, scale: float) -> None:
    """Write each document's cross-entropy times `scale`, and its gradient over the logits."""
    for row in range(group.first_document, group.first_document + group.documents):
        loss = splat(0)
        for j in range(0, network.shape.labels, LANES):
            logit, target = load(batch.logits, row, j), load(batch.targets, row, j)
            weights = network.label_weights
            weight = where(target > 0, load(weights, 1, j), load(weights, 0, j)) * scale
            softplus = maximum(logit, splat(0)) + log1p(exp(0 - absolute(logit)))
            loss += weight * (softplus - logit * target)
            store(batch.logits, row, j, weight * (sigmoid(logit) - target))
        batch.losses[row] = total(loss)


@kernel
def output_backward(
    network: Network, plan: Plan, batch: Batch, scratch: Scratch, group: Group, dropout: Dropout
) -> None:
    """Write `scratch.d_features` from the logits' gradient."""
    for feature in range(network.shape.features):
        for document in range(group.documents):
            row, products = group.first_document + document, splat(0)
            for j in range(0, network.shape.labels, LANES):
                products += load(batch.logits, row, j) * load(network.output, feature, j)
            scratch.d_features[document, feature] = total(products)
    for document in range(group.documents):
        _drop_out(scratch.d_features, document, plan.rows[group.first_document + document], dropout)


@kernel
def add_output_gradient(network: Network, plan: Plan, batch: Batch, task: int) -> None:
    """Add the batch's gradient for GROUP rows of the output layer."""
    for row in range(plan.counts[DOCUMENTS]):
        for feature in range(task * GROUP, (task + 1) * GROUP):
            _add_multiple(
                network.d_output, feature, batch.features[row, feature], batch.logits, row
            )


@inlined
def _add_multiple(
    target: np.ndarray, target_row: int, factor: float, source: np.ndarray, row: int
) -> None:
    for j in range(0, target.shape[1], LANES):
        store(target, target_row, j, load(target, target_row, j) + load(source, row, j) * factor)


@inlined
def _drop_out(features: np.ndarray, row: int, document: int, dropout: Dropout) -> None:
    key = mask_key(dropout.seed, POOLED_SITE, document)
    for j in range(0, features.shape[1], LANES):
        store(features, row, j, load(features, row, j) * mask(key, j, dropout.pooled))
