"""What `predict` says at the end of a file."""

from collections import Counter

from textclf.model.classifier import Prediction

_LABELS_NAMED = 5


class PredictionSummary:
    """Counts predictions as they are written."""

    def __init__(self) -> None:
        self.documents = self._empty = 0
        self._flagged: int | None = None
        self._labels: Counter[str] = Counter()
        self.cut: Counter[str] = Counter()  # the texts that each member did not read whole

    def add(self, prediction: Prediction) -> None:
        """Count one."""
        self.documents += 1
        self._empty += not prediction["labels"]
        self._labels.update(prediction["labels"])
        if "review" in prediction:
            self._flagged = (self._flagged or 0) + prediction["review"]

    def merge(self, other: "PredictionSummary") -> None:
        """Count all that another has counted."""
        self.documents += other.documents
        self._empty += other._empty
        self._labels.update(other._labels)
        self.cut.update(other.cut)
        if other._flagged is not None:
            self._flagged = (self._flagged or 0) + other._flagged

    def lines(self, where: str) -> list[str]:
        """Say how many documents got which labels. `where` tells of the output."""
        noun = "document" if self.documents == 1 else "documents"
        lines = [f"Labelled {self.documents:,} {noun}{where}."]
        if self.documents < 2:
            return lines
        commonest = self._labels.most_common(_LABELS_NAMED)
        rows = {
            "Labels a document": f"{self._labels.total() / self.documents:.2f}",
            "Without a label": self._share(self._empty),
            "For review": self._share(self._flagged) if self._flagged is not None else "",
            "Commonest": ", ".join(f"{label} {self._share(n)}" for label, n in commonest),
        }
        return lines + [f"  {title + ':':19}{value}" for title, value in rows.items() if value]

    def _share(self, count: int) -> str:
        return f"{count:,} ({count / self.documents:.0%})"
