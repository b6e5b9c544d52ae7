"""The bag-of-words network: TF-IDF of words, one hidden layer, and an output for each label."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from textclf.config import Keys
from textclf.errors import require
from textclf.members.bag.member import BagMember
from textclf.members.base import CorpusSize, Fitted, Trainer, Workplace, key
from textclf.native import obstacle
from textclf.scoring.scores import LONG_TAIL

if TYPE_CHECKING:
    from textclf.datasets.dataset import Dataset

_FEWEST_DOCUMENTS = 20_000  # With fewer, it adds too little to the linear member.


@dataclass(frozen=True)
class BagTrainer(Trainer):
    """Trains a few narrow networks side by side, and joins them into one."""

    adapts: bool = key("train.adapt")
    has_baseline: bool = key("model.baseline")

    def check(self, typed: Keys) -> None:
        """Refuse an install without Numba."""
        require("numba")

    def is_volunteer(self, size: CorpusSize, typed: Keys) -> bool:
        """Join the linear member on a large corpus, unless its labels are too many to score all."""
        is_large = size.documents >= _FEWEST_DOCUMENTS and size.labels <= LONG_TAIL
        is_free = self.adapts and "model.members" not in typed
        return is_free and self.has_baseline and is_large and not obstacle()

    def fit(self, train: "Dataset", valid: "Dataset", place: Workplace) -> Fitted:
        """Go through the training documents a few times."""
        from textclf.members.bag.fitting import fit

        member = fit(train, self.seed, self.cores)
        return Fitted(member, member.logits_of(valid, self.cores))


MEMBER, TRAINER = BagMember, BagTrainer
