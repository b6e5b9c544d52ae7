"""What TensorBoard shows of a run."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import summary_v2 as hparams  # Its `api` imports TensorFlow.
from tensorboard.plugins.pr_curve.metadata import create_summary_metadata
from tensorboard.plugins.text.metadata import create_summary_metadata as text_metadata
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

from textclf.scoring.ranking import Curve, Ranking
from textclf.system.storage import GrowingFile, read_range, replacing

_CURVE_POINTS = 101
_LABEL_CURVES = 20
# HParams opens with the first metrics in ASCII order, in which a capital precedes all other tags.
_F1_GROUP = "F1"


class Dashboard:
    """Writes events as they come, with no thread, so that a failed write is an error here."""

    def __init__(self, folder: Path, sizes: Mapping[str, int] | None = None) -> None:
        """Start a new event file, after cutting the others back to any checkpoint's `sizes`."""
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        if sizes is None:
            sizes = {path.name: path.stat().st_size for path in self._files()}
        for path in self._files():
            if path.name not in sizes:
                path.unlink()
            elif path.stat().st_size > sizes[path.name]:
                with replacing(path) as partial:
                    partial.write_bytes(read_range(path, 0, sizes[path.name]))
        self._file = GrowingFile(folder / f"events.out.tfevents.{int(time.time())}.{len(sizes):05}")
        self._writer = RecordWriter(self._file.local.open("wb"))
        self._write(file_version="brain.Event:2")

    def close(self) -> None:
        """Close the event file."""
        self._writer.close()
        self._file.save()

    def sizes(self) -> dict[str, int]:
        """Return the size of each event file, once all events are stored."""
        self._file.save()
        return {path.name: path.stat().st_size for path in self._files()}

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob("events.out.tfevents.*"))

    def _write(self, **fields: Any) -> None:
        self._writer.write(Event(wall_time=time.time(), **fields).SerializeToString())
        self._writer.flush()

    def hyperparameters(self, values: Mapping[str, Any], run: str) -> None:
        """Write the settings for the HParams tab."""
        name = ascii(run)[1:-1]
        plain = {k: ",".join(v) if isinstance(v, list) else v for k, v in values.items()}
        summary = hparams.hparams_pb({k: v for k, v in plain.items() if v is not None}, name)
        self._write(summary=Summary.FromString(summary.SerializeToString()))

    def scalars(self, group: str, values: Mapping[str, Any], step: int) -> None:
        """Write one point of each of a group's curves."""
        entries = [Summary.Value(tag=f"{group}/{k}", simple_value=v) for k, v in values.items()]
        self._write(step=step, summary=Summary(value=entries))

    def f1(self, part: str, scores: Mapping[str, Any], step: int) -> None:
        """Write a finished model's micro-F1 and macro-F1 on a part."""
        means = {f"{part}_{mean}": scores[f"{mean}_f1"] for mean in ("micro", "macro")}
        self.scalars(_F1_GROUP, means, step)

    def text(self, tag: str, markdown: str, step: int) -> None:
        """Write a page for the Text tab."""
        value = Summary.Value(
            tag=tag, metadata=text_metadata(tag, ""), tensor=make_tensor_proto(markdown)
        )
        self._write(step=step, summary=Summary(value=[value]))

    def curves(self, prefix: str, ranking: Ranking, labels: list[str], epoch: int) -> None:
        """Draw precision against recall for all labels together, and for the most frequent."""
        documents = ranking.documents
        self._curve(f"{prefix}pr/all_labels", ranking.curve(), documents * len(labels), epoch)
        for label in np.argsort(-ranking.support, kind="stable")[:_LABEL_CURVES]:
            self._curve(
                f"{prefix}pr_by_label/{labels[label]}", ranking.curve(label), documents, epoch
            )

    def _curve(self, tag: str, curve: Curve, cells: int, epoch: int) -> None:
        """Write a curve at the even thresholds that TensorBoard wants."""
        true = len(curve.hits)
        if not true:
            return
        reached = np.searchsorted(-curve.thresholds, -np.linspace(0, 1, _CURVE_POINTS), "right")
        hits, chosen = (np.append(0, counts)[reached] for counts in (curve.hits, curve.chosen))
        wrong = chosen - hits
        counts = [hits, wrong, cells - true - wrong, true - hits]
        rows = np.array([*counts, hits / np.maximum(chosen, 1), hits / true], np.float32)
        metadata = create_summary_metadata(tag, "", _CURVE_POINTS)
        value = Summary.Value(tag=tag, metadata=metadata, tensor=make_tensor_proto(rows))
        self._write(step=epoch, summary=Summary(value=[value]))
