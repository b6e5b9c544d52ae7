"""One step of fine-tuning: the transformer, a dense layer on its vector, and AdamW."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from textclf.errors import TextclfError
from textclf.members.checkpoints import Setup
from textclf.members.encoder.pytorch import body
from textclf.members.encoder.transformer import Transformer
from textclf.members.epochs import EpochTrainer
from textclf.members.epochs.learner import Batch, Learner, Step, true_label_weights
from textclf.system.cards.pytorch import is_quick_in_bfloat16

KERNEL, BIAS = "output_kernel", "output_bias"
_MOMENTS = {"m/": "exp_avg", "v/": "exp_avg_sq"}  # ours and PyTorch's names for Adam's
_DENSE_RATE_FACTOR = 10  # The dense layer has all to learn, and the transformer little.
_WEIGHT_DECAY = 0.01
_MOST_CPU_TOKENS, _MOST_GPU_TOKENS = 2048, 16_384  # whose states are held at once
_NAME_STRENGTH = 6.0  # the logit that a label starts with, above its prior, for its own name
_STEP_LIMIT = 2**32


class TorchLearner(Learner):
    """Trains every weight but the token vectors, which are most of a small model and gain nothing.

    frequencies: float[labels], the share of the training documents that have each
    """

    def __init__(
        self,
        transformer: Transformer,
        trainer: EpochTrainer,
        frequencies: np.ndarray,
        total_steps: int,
    ) -> None:
        super().__init__(trainer, total_steps)
        self._transformer, self._seed = transformer, trainer.seed
        self._device, self._uses_bfloat16 = _choose_hardware(trainer)
        self._first_pooled = transformer.first_pooled
        self._body = body.load(transformer).to(self._device)
        for name, parameter in self._body.named_parameters():
            is_table = parameter is self._body.get_input_embeddings().weight
            parameter.requires_grad = not (is_table or name.startswith("pooler."))
        dense = {
            KERNEL: np.zeros((transformer.vector_width, len(frequencies))),
            BIAS: np.log(frequencies / (1 - frequencies)),
        }
        self._dense = {name: torch.nn.Parameter(self._tensor(dense[name])) for name in dense}
        inner = {name: p for name, p in self._body.named_parameters() if p.requires_grad}
        self._parameters = inner | self._dense
        groups = [{"params": list(group.values())} for group in (inner, self._dense)]
        self._adam = torch.optim.AdamW(groups, weight_decay=_WEIGHT_DECAY, fused=True)
        for parameter in self._parameters.values():
            moments = {name: torch.zeros_like(parameter) for name in _MOMENTS.values()}
            self._adam.state[parameter] = {"step": self._tensor(0), **moments}
        self._true_weights = self._tensor(true_label_weights(frequencies, trainer))

    @property
    def setup(self) -> Setup:
        """What the arithmetic depends on."""
        return Setup(
            kernel=f"pytorch-{self._device}",
            precision="bfloat16" if self._uses_bfloat16 else "float32",
            threads=torch.get_num_threads(),
            workers=1,
            devices=1,
        )

    def start_from_names(self, names: list[np.ndarray]) -> None:
        """Point each label's weights towards its name's vector, given the names' token ids."""
        with self._predicting():
            vectors = torch.cat([self._vectors(ids[None], np.array([len(ids)])) for ids in names])
            directions = torch.nn.functional.normalize(vectors - vectors.mean(dim=0))
            self._dense[KERNEL][:] = _NAME_STRENGTH * directions.T / vectors.norm(dim=1).mean()

    def state(self) -> dict[str, Any]:
        """Return the weights and Adam's moments."""
        return {name: tensor.detach().cpu().numpy() for name, tensor in self._state().items()}

    def restore(self, name: str, value: np.ndarray) -> None:
        """Set one of the arrays that `state` names."""
        self._state()[name].detach().copy_(torch.from_numpy(value))

    def weights(self) -> dict[str, np.ndarray]:
        """Return the weights that training changes."""
        return {name: weight.detach().cpu().numpy() for name, weight in self._parameters.items()}

    def export(self, weights: Mapping[str, np.ndarray], path: Path) -> None:
        """Write the transformer's graph with some `weights`. It cannot be trained afterwards."""
        for name, value in weights.items():
            self.restore(name, value)
        body.export(self._transformer, self._body, path)

    def logits(self, ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return float32[batch, labels] for a batch, without dropout."""
        with self._predicting():
            return self._logits(ids, lengths).cpu().numpy()

    def find_gradient(self, batch: Batch) -> float:
        """Work out a batch's gradient, a few documents at a time. Return its mean loss."""
        self._adam.zero_grad()
        self._body.train()
        most_tokens = _MOST_CPU_TOKENS if self._device == "cpu" else _MOST_GPU_TOKENS
        most_tokens = min(most_tokens, self._config.max_batch_tokens)
        try:
            return self._add_gradients(batch, max(most_tokens // batch.ids.shape[1], 1))
        except (torch.OutOfMemoryError, MemoryError):
            raise TextclfError(
                "A batch does not fit in memory. Work through it in smaller parts with "
                f"train.max_batch_tokens={most_tokens // 4}."
            ) from None

    def _add_gradients(self, batch: Batch, size: int) -> float:
        total = 0.0
        for first in range(0, len(batch.rows), size):
            ids, lengths, targets, _ = (field[first : first + size] for field in batch)
            loss = torch.nn.functional.binary_cross_entropy_with_logits(
                self._logits(ids[:, : lengths.max()], lengths),
                self._tensor(targets),
                pos_weight=self._true_weights,
                reduction="sum",
            )
            (loss / len(batch.rows)).backward()
            total += loss.item()
        return total / batch.targets.size

    def _take_step(self, batch: Batch | None, is_last: bool) -> Step:
        assert batch  # Only one of several workers can run out of documents.
        torch.manual_seed(self._seed * _STEP_LIMIT + self.step)
        loss = self.find_gradient(batch)
        inner, dense = self._adam.param_groups
        inner["lr"], dense["lr"] = self.rate(), _DENSE_RATE_FACTOR * self.rate()
        for state in self._adam.state.values():
            state["step"].fill_(self.step)
        self._adam.step()
        return Step(loss, len(batch.rows), int(batch.lengths.sum()), is_last)

    def _logits(self, ids: np.ndarray, lengths: np.ndarray) -> torch.Tensor:
        return self._vectors(ids, lengths) @ self._dense[KERNEL] + self._dense[BIAS]

    def _vectors(self, ids: np.ndarray, lengths: np.ndarray) -> torch.Tensor:
        """Return float32[batch, width]. Padding has no say in it."""
        is_real = self._tensor(np.arange(ids.shape[1]) < lengths[:, None])
        tokens = torch.from_numpy(ids).long().to(self._device)
        with torch.autocast(self._device, torch.bfloat16, enabled=self._uses_bfloat16):
            states = self._body(tokens, attention_mask=is_real.long())[0].float()
        is_pooled = is_real * self._tensor(np.arange(ids.shape[1]) >= self._first_pooled)
        return body.vectors(self._transformer, states, is_pooled)

    def _state(self) -> dict[str, torch.Tensor]:
        moments = {
            prefix + name: self._adam.state[parameter][moment]
            for name, parameter in self._parameters.items()
            for prefix, moment in _MOMENTS.items()
        }
        return self._parameters | moments

    def _tensor(self, values: Any) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self._device)

    @contextmanager
    def _predicting(self) -> Iterator[None]:
        self._body.eval()
        with torch.no_grad():
            yield


def _choose_hardware(trainer: EpochTrainer) -> tuple[str, bool]:
    """Set the threads. Return the device, and whether matrices are multiplied in bfloat16."""
    torch.set_num_threads(trainer.cores)
    device = "cuda" if trainer.device == "gpu" else "cpu"
    is_wanted = trainer.precision == "auto" and is_quick_in_bfloat16(device)
    return device, is_wanted or trainer.precision == "bfloat16"
