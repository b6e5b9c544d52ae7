"""Stop a typing slip in a suggestion file from becoming a new label."""

from collections import Counter
from itertools import chain
from pathlib import Path

from textclf.config import Config, DataConfig, as_list
from textclf.corpus.cells import as_text
from textclf.corpus.files import find_files
from textclf.corpus.label_files import read_descriptions
from textclf.corpus.labels import label_key
from textclf.corpus.rejects import pass_over
from textclf.corpus.revisions import holds_suggestions, open_labelled
from textclf.corpus.source import AS_WRITTEN
from textclf.corpus.tools.suggestions import PROPOSED, REASON
from textclf.datasets.shards import Shards
from textclf.errors import DataError
from textclf.system import log
from textclf.text.slips import find_slip


def check_slips(config: Config, shards: Shards) -> None:
    """Refuse a name that was typed into a suggestion file, and is one slip from a known label.

    A label is known if it was proposed, is described or mapped, is in another file, or is commoner.
    """
    if not shards.manifest.fingerprint:  # The documents came from no file.
        return
    groups = [find_files(pattern) for pattern in as_list(config.data.path)]
    uses, known, places = Counter[str](), set[str](), dict[str, str]()
    for files in (files for files in groups if holds_suggestions(files[0])):
        _read_names(files, uses, known, places)
    if not uses:
        return
    renames, descriptions = shards.manifest.relabelling.renames, config.labels.descriptions
    known.update(renames, renames.values(), read_descriptions((), descriptions))
    known.update(name for name, count in shards.manifest.labels.items() if count > uses[name])
    keys = set(map(label_key, known))
    for name in (name for name in uses if label_key(name) not in keys):
        commoner = [other for other in uses if uses[other] > 2 * uses[name]]
        if meant := find_slip(name, [*sorted(known), *commoner]):
            raise DataError(
                f"{places[name]} has the label {name!r}, which is new. Did you mean {meant!r}? If "
                "it is a label of its own, list it in a file, and name that with "
                "labels.descriptions=FILE."
            )


def _read_names(
    files: list[Path], uses: Counter[str], proposed: set[str], places: dict[str, str]
) -> None:
    """Count the labels of some suggestions, and note those proposed and where each came first."""
    with log.quiet():
        reader = open_labelled(files, DataConfig(blank_labels="unlabelled"), None, None, None)
        for document in chain.from_iterable(reader.batches(pass_over, keeps_own_rows=True)):
            row = document.own_row or {}
            reason = as_text((row if REASON in row else row.get("data", {})).get(REASON))
            proposed.update(AS_WRITTEN.read(reason.partition(PROPOSED)[2]))
            uses.update(document.labels)
            for name in document.labels:
                places.setdefault(name, f"{files[0]}: the row with the id {document.id!r}")
