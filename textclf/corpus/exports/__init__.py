"""What labelling and survey tools export: one adapter for each, listed in `ADAPTERS`."""

from typing import Any

from textclf.corpus.exports.argilla import Argilla
from textclf.corpus.exports.base import Adapter, Task
from textclf.corpus.exports.doccano import Doccano
from textclf.corpus.exports.label_studio import LabelStudio
from textclf.corpus.exports.prodigy import Prodigy
from textclf.corpus.exports.qualtrics import Qualtrics
from textclf.corpus.exports.suggestions import Suggestions
from textclf.corpus.exports.survey_monkey import SurveyMonkey

ADAPTERS: tuple[type[Adapter], ...] = (
    *(LabelStudio, Prodigy, Doccano, Argilla, Qualtrics, SurveyMonkey, Suggestions),
)


class Adapters:
    """All the adapters, prepared for one file from its first rows."""

    def __init__(self, sample: list[dict[str, Any]]) -> None:
        self._adapters = [adapter(sample) for adapter in ADAPTERS]
        self._task_fields = {name for adapter in self._adapters for name in adapter.task_fields}

        self.has_file_for_each_annotator = any(
            adapter.has_file_for_each_annotator(sample) for adapter in ADAPTERS
        )

    def task(self, cells: dict[str, Any]) -> Task:
        """Pass a row through the adapters that recognise it."""
        task = Task(cells)
        if cells.keys().isdisjoint(self._task_fields):
            return task
        for adapter in self._adapters:
            if not cells.keys().isdisjoint(adapter.task_fields):
                task = adapter.adapt(task)
        return task
