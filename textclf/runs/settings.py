"""What a run remembers of how it was started: the content of its config.json."""

from contextlib import suppress
from typing import Any, Self

from textclf import migrations
from textclf.config import Config, Keys, flatten, nest
from textclf.datasets.manifest import StoredLayout
from textclf.datasets.settings import PATH_KEYS, ShardSettings
from textclf.datasets.shards import Shards
from textclf.datasets.summary import Summary
from textclf.errors import DataError
from textclf.scoring.policy import Policy
from textclf.system.records import Record, StoredRecord


class ShardsUsed(Record):
    """The shards that a run was trained on, as far as it needs to know them once they are gone."""

    fingerprint: str
    settings: ShardSettings
    layout: StoredLayout = None
    summary: Summary | None = None
    notes: list[str] = []  # noqa: RUF012
    folder: str | None = None
    # Without the vectors, which a continued run has from a parent that may change or move.
    corpus_fingerprint: str | None = None
    described: list[str] = []  # noqa: RUF012  (the model's labels that only have descriptions)
    learns_test_labels: bool = False  # The model also has those that only the test part has.

    @classmethod
    def of(cls, shards: Shards, is_continued: bool) -> Self:
        """Describe the shards for a new run."""
        manifest, corpus_fingerprint = shards.manifest, None
        if is_continued and manifest.fingerprint:
            with suppress(DataError):  # The source is gone.
                corpus_fingerprint = manifest.settings.without_vectors().fingerprint()
        return cls(
            fingerprint=manifest.fingerprint,
            settings=manifest.settings,
            layout=manifest.layout,
            summary=manifest.summary,
            notes=manifest.notes,
            folder=str(shards.folder.absolute()),
            corpus_fingerprint=corpus_fingerprint,
            described=list(shards.described),
        )

    def differences(self, wanted: ShardSettings) -> list[str]:
        """Name what would make shards from the `wanted` settings differ from these."""
        used, fingerprint = self.settings, self.fingerprint
        wanted = used.updated(wanted.flat())
        if self.corpus_fingerprint:
            used, wanted = used.without_vectors(), wanted.without_vectors()
            fingerprint = self.corpus_fingerprint
        if wanted.fingerprint() == fingerprint:
            return []
        before, now = used.flat(), wanted.absolute().flat()
        changes = [f"{key}={before[key]}, not {now[key]}" for key in now if before[key] != now[key]]
        files = [f"{key}={now[key]}" for key in PATH_KEYS.values() if now[key]]
        return changes or [f"other contents in {' or '.join(files)}"]


class RunSettings(StoredRecord):
    """The keys, the shards and the warnings that a run started with."""

    upgrade = staticmethod(migrations.run_settings)

    format_version: int = 4
    config: dict[str, Any]  # not a Config, so that a key of a later release does not block it
    shards: ShardsUsed
    notes: list[str] = []  # noqa: RUF012
    typed: list[str] = []  # noqa: RUF012  (the keys that the user gave)
    side_files: dict[str, str] = {}  # noqa: RUF012  (the hash of the file that each key names)
    kept_policy: Policy | None = None  # of the run that this one continues

    @property
    def keys(self) -> dict[str, Any]:
        """Every key's value. One that did not exist yet has its default."""
        return Config().flat() | flatten(self.config)

    @property
    def hyperparameters(self) -> Keys:
        """The keys that TensorBoard shows."""
        sections = "model.", "train.", "encoder.", "tokenizer.", "seed"
        return {key: value for key, value in self.keys.items() if key.startswith(sections)}

    def with_keys(self, keys: Keys) -> Self:
        """Return the settings with other values for some keys."""
        return self.model_copy(update={"config": nest({**self.keys, **keys})})
