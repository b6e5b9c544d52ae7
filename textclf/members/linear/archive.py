"""What the flat linear member and the tree share: their name, their scale and their file."""

from abc import ABC
from collections.abc import Mapping

import numpy as np

from textclf.corpus.feature_columns import FeatureColumns
from textclf.members.base import Member, StoredMember
from textclf.members.linear.features import Features
from textclf.system.storage import read_arrays

LOG_ODDS_OF_MARGIN = np.float32(4)  # An SVM's margin of 1 is about these log odds.
FILE = "linear.npz"


class Baseline(Member, ABC):
    """Support vector machines over TF-IDF features."""

    title = "linear baseline"
    main_file = FILE
    has_own_folder = False

    features: Features

    @property
    def table(self) -> FeatureColumns | None:
        """Those of its features."""
        return self.features.table


def read_archive(stored: StoredMember) -> Mapping[str, np.ndarray]:
    """Read the file, which is the same in a run and in an export."""
    arrays = read_arrays(stored.folder / FILE)
    if len(arrays.get("tree_labels", arrays.get("bias", ()))) != len(stored.labels):
        raise ValueError(f"{FILE} is for other labels")
    return arrays
