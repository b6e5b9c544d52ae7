"""What a model keeps of its training documents, so that new ones can be compared with them."""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from textclf.system.storage import read_arrays, write_arrays
from textclf.text.clusters import Clusters


class TrainingProfile(NamedTuple):
    """It holds no text."""

    clusters: Clusters
    shares: np.ndarray  # float[answer labels]: the share of the documents that have each
    is_refitted: bool  # Its members were fitted again after they had given the validation scores.

    def save(self, path: Path) -> None:
        """Write the fields as an .npz file."""
        own = {"shares": self.shares, "is_refitted": self.is_refitted}
        write_arrays(path, self.clusters.to_stored() | own)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote."""
        arrays = read_arrays(path)
        return cls(Clusters.from_stored(arrays), arrays["shares"], bool(arrays["is_refitted"]))
