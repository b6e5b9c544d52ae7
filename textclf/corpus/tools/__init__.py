"""What labelling and survey tools export: one adapter for each, listed in `ADAPTERS`."""

from collections.abc import Iterable
from typing import Any

from textclf.corpus.tools.base import Adapter, Task
from textclf.corpus.tools.labelling_tools import Argilla, Doccano, LabelStudio, Prodigy
from textclf.corpus.tools.suggestions import Suggestions
from textclf.corpus.tools.surveys import Qualtrics, SurveyMonkey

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

    def recognise(self, names: Iterable[str]) -> bool:
        """Tell whether any adapter acts on a row that has these fields."""
        return not self._task_fields.isdisjoint(names)

    def task(self, cells: dict[str, Any]) -> Task:
        """Pass a row through the adapters that recognise it."""
        task = Task(cells)
        if not self.recognise(cells):
            return task
        for adapter in self._adapters:
            if not cells.keys().isdisjoint(adapter.task_fields):
                task = adapter.adapt(task)
        return task
