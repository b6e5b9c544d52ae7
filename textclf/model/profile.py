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
    refit_offsets: np.ndarray  # float[labels]: how far that has moved each label's log odds

    def save(self, path: Path) -> None:
        """Write the fields as an .npz file."""
        own = {name: getattr(self, name) for name in self._fields[1:]}
        write_arrays(path, self.clusters.to_stored() | own)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote."""
        arrays = read_arrays(path)
        refit = bool(arrays["is_refitted"]), arrays["refit_offsets"]
        return cls(Clusters.from_stored(arrays), arrays["shares"], *refit)
