"""Start a run from an earlier one: with its documents, and from its weights. Compare the two."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from textclf.config import Config, as_list
from textclf.corpus.corrections import Corrections, correct_labels
from textclf.corpus.documents import Documents
from textclf.datasets.dataset import Dataset
from textclf.datasets.joining import Join, rewritten
from textclf.datasets.shards import Shards
from textclf.datasets.split import PARTS
from textclf.errors import ConfigError, StorageError
from textclf.members import trainers
from textclf.members.base import Hardware, WarmStart
from textclf.model.model import Model
from textclf.runs.finding import learnt_texts, named_or_newest
from textclf.runs.metrics import Change
from textclf.runs.run import Run
from textclf.scoring.comparison import lead, tally
from textclf.scoring.metrics import Counts
from textclf.scoring.scores import label_matrix
from textclf.system import log
from textclf.system.storage import user_path
from textclf.text.identity import text_keys
from textclf.text.pretrained import VECTORS_KEY
from textclf.training.plan import Plan

_LABELS_NAMED = 10
_HELD_OUT = ("valid", "test")
_FEWEST_TO_VALIDATE = 10


class EarlierRun:
    """The run that `train.start_from` names."""

    def __init__(self, config: Config) -> None:
        name = config.train.start_from
        run = named_or_newest(name)
        if not isinstance(run, Run):
            raise ConfigError(
                f"train.start_from={name} is an export. Name the run it was made from."
            )
        bundle = run.load_bundle(Hardware(), with_dropped=True)
        self._run, self._labels, self.policy = run, bundle.model.labels, bundle.policy
        self.learnt, self._has_folds = learnt_texts(run, bundle), config.split.has_folds
        columns = sorted(bundle.model.feature_columns)
        if columns and config.data.path and columns != sorted(as_list(config.data.feature_columns)):
            self.learnt = _learnt_bare_texts(run)  # Its keys cover cells that are not read now.
        self.is_joined, wanted = False, trainers(config.flat())
        self._warm_starts = {
            name: WarmStart(member, self._labels)
            for name, member in bundle.members.items()
            if name in wanted and member.shape
        }

    def inherited_keys(self, config: Config) -> dict[str, Any]:
        """Return the keys that its weights need: their shapes, and the tokens for new shards."""
        keys = {k: v for start in self._warm_starts.values() for k, v in start.member.shape.items()}
        for key, value in keys.items():
            if config.typed.get(key, value) != value:
                raise ConfigError(
                    f"{config.train.start_from} has {key}={value}, not {config.typed[key]}, and "
                    f"its weights would not fit. Type {key}={value}, or leave train.start_from out."
                )
        if self._warm_starts and config.data.path:
            if (name := config.tokenizer.pretrained) and not self._has_learnt_everything:
                log.info(f"The earlier model's tokens and vectors take the place of {name}.")
            keys[VECTORS_KEY] = str(self._run.model_folders.model)
        return keys

    def shards(self, own: Shards, config: Config) -> Shards:
        """Return what to train on, given the new corpus's shards, so that no score is flattered.

        Held-out documents that the earlier weights have learnt move into training. If too few
        would be left, the run does without those weights instead.

        config: without the `inherited_keys`
        """
        shards = self._joined(own, config)
        needs_no_weights = not self._warm_starts or (self.is_joined and self._has_learnt_everything)
        if self.learnt is None or needs_no_weights or not self.gives_only_documents(shards):
            return shards
        settings, learnt, dataset = shards.manifest.settings, self.learnt, Dataset.of(shards)
        is_new = ~dataset.part("valid").is_among(learnt)
        parts: dict[str, Iterable[Documents]] = {p: dataset.part(p).batches() for p in PARTS}
        if is_new.sum() >= min(_FEWEST_TO_VALIDATE, len(is_new) / 2) and not self._has_folds:
            moved = dataset.part(*_HELD_OUT)[dataset.part(*_HELD_OUT).is_among(learnt)]
            parts |= {part: dataset.part(part).without(moved).batches() for part in _HELD_OUT}
            parts["train"] = chain(parts["train"], moved.batches())
            log.warn(
                f"The earlier model has learnt {len(moved):,} of the held-out documents. They move "
                "into training, or they would flatter the scores."
            )
        elif not config.data.path:  # The shards have nothing of the earlier model's.
            return shards
        else:
            settings = settings.updated({VECTORS_KEY: config.tokenizer.pretrained})
        parts["train"] = chain(parts["train"], shards.unlabelled())
        mark = hashlib.sha256(learnt.tobytes()).hexdigest()
        return rewritten(shards, parts, shards.manifest.relabelling, settings, mark, config.threads)

    def _joined(self, shards: Shards, config: Config) -> Shards:
        """Return the shards with the earlier run's documents too, if those are wanted."""
        wanted = config.train.keep_documents
        earlier = None if wanted is False else self._run.whole_shards()
        if wanted and not earlier:
            raise StorageError(
                f"The shards that {self._run.folder} was trained on are gone, and its documents "
                "with them. Name its corpus too, with data.path='[EARLIER,NEW]', and leave "
                "train.keep_documents out."
            )
        join = earlier and Join(earlier, shards)
        if not (join and join.changes_anything and (wanted or join.shares_labels)):
            return shards
        settings = shards.manifest.settings
        if self._has_learnt_everything:
            settings = settings.updated({VECTORS_KEY: config.tokenizer.pretrained})
        joined, self.is_joined = join.shards(settings, config.threads), True
        log.info(
            f"With the documents of {self._run.folder}, each in the part that it had, there are "
            f"{joined.manifest.documents:,}. To leave those out, type train.keep_documents=false."
        )
        relabelling = joined.manifest.relabelling
        notes = [*joined.manifest.notes, *relabelling.notes([*relabelling.renames, *joined.labels])]
        for note in notes:
            log.warn(f"In all documents together: {note}")
        return joined

    @property
    def _has_learnt_everything(self) -> bool:
        return "valid" in self._run.learnt_parts

    def gives_only_documents(self, shards: Shards) -> bool:
        """Tell whether its weights are left out: they have learnt what these shards hold out."""
        if self.learnt is None or not (self._warm_starts or self._has_learnt_everything):
            return False
        held_out = Dataset.of(shards).part(*(PARTS if self._has_folds else _HELD_OUT))
        return bool(held_out.is_among(self.learnt).any())

    def warm_starts(self, shards: Shards) -> dict[str, WarmStart]:
        """Return the members that a run on these shards starts from."""
        return {} if self.gives_only_documents(shards) else self._warm_starts

    def notes(self, shards: Shards) -> list[str]:
        """Return warnings about what is lost, and about scores that may be flattered."""
        notes, is_joined = [], self.is_joined
        if lost := sorted({*shards.manifest.relabelling(self._labels)} - {*shards.labels}):
            remedy = "add documents that have them"
            if not is_joined and self._run.shards():
                remedy = "type train.keep_documents=true"
            notes.append(
                f"{len(lost):,} labels of the earlier model are not in this corpus, and the new "
                f"model will not have them: {log.some(lost, _LABELS_NAMED)}. "
                f"To keep them, {remedy}."
            )
        layout = self._run.layout()
        if columns := [
            n for n in (layout.features if layout else ()) if n not in shards.feature_columns
        ]:
            notes.append(
                f"The earlier model also learnt from {', '.join(columns)}, and this one will not. "
                "To keep them, name them with data.feature_columns."
            )
        if self._warm_starts and self.gives_only_documents(shards) and not is_joined:
            notes.append(
                f"The weights of {self._run.folder} are left out, since they have learnt documents "
                "that are held out now. To start from them, hold out only new documents, with "
                "data.valid_path=FILE."
            )
        elif not (self._warm_starts or is_joined):
            notes.append(
                f"Nothing of {self._run.folder} carries over, since the two models share no member "
                "that learns in epochs. To keep what it knew, train on both corpora together."
            )
        elif self.learnt is None:
            notes.append(
                "The earlier model's shards are gone, so it is unknown whether it was trained on "
                "documents that are held out now. If it was, the scores are flattered."
            )
        return notes


def _learnt_bare_texts(run: Run) -> np.ndarray | None:
    if not (shards := run.whole_shards()):
        return None
    return np.unique(
        np.hstack([*map(text_keys, Dataset.of(shards).part(*run.learnt_parts).pieces())])
    )


def compare_with_earlier(plan: Plan, model: Model, dataset: Dataset) -> Change | None:
    """Score a continued run's model, before any refit, beside the earlier one if that is there.

    Both are scored on the earlier validation part and the earlier labels.
    """
    if not plan.earlier_run:
        return None
    run, model = Run(user_path(plan.earlier_run)), replace(model, cores=plan.hardware.cores)
    try:
        if not (run.is_finished and (shards := run.whole_shards())):
            return None
        earlier = run.load_bundle(plan.hardware).model
    except StorageError:
        return None
    valid, relabelled = Dataset.of(shards).part("valid"), dataset.shards.manifest.relabelling
    labels = list(relabelled(earlier.labels))
    lists = (
        _corrected_labels(valid, dataset),
        _choices(run, earlier, valid),
        _predicted(model, valid),
    )
    truth, old, new = (label_matrix(map(relabelled, own), labels)[0] for own in lists)
    before, now = Counts.of(old, truth), Counts.of(new, truth)
    gap = lead(tally(new, truth), tally(old, truth))["micro_f1"]
    scores = before.micro_f1, now.micro_f1, before.macro_f1, now.macro_f1
    return Change(str(run.folder), len(valid), *scores, gap["low"], gap["high"])


def _corrected_labels(earlier: Dataset, dataset: Dataset) -> Iterator[tuple[str, ...]]:
    """Yield each earlier document's labels, or those that its text has instead now."""
    corrections = Corrections(dataset[dataset.is_among(earlier.keys)].batches())
    pairing = corrections.pair(earlier.batches())
    for batch in earlier.batches():
        yield from correct_labels(batch, corrections.find(batch, pairing)).labels


def _choices(run: Run, model: Model, valid: Dataset) -> list[list[str]]:
    """Return what a run's model chose, from before any refit let it learn these documents."""
    if not (held_out := run.held_out(valid.whole)):
        return _predicted(model, valid)
    documents, logits = held_out
    return model.rule.choose(model.blend(logits)[valid.has(documents)]).names(model.labels)


def _predicted(model: Model, valid: Dataset) -> list[list[str]]:
    pieces = model.pieces(own.with_columns(model.feature_columns) for own in valid.pieces())
    blocks = map(model.rule.choose, model.map(Model.scores, pieces))
    return [names for chosen in blocks for names in chosen.names(model.labels)]
