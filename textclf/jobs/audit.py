"""Say what is in a file of new documents, and whether the model is still right about them."""

import itertools
import shlex
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from textclf.auditing.draw import Draw
from textclf.auditing.findings import Audit, Files, find, with_checks
from textclf.auditing.members import find_members
from textclf.auditing.sheets import CheckedSheets, group_rows, sheet_rows, write_sheet
from textclf.auditing.survey import survey
from textclf.auditing.writer import audit_files, write_audit
from textclf.config import MOST_CHECKED, Config, Keys, as_list, as_typed
from textclf.corpus.files import find_files
from textclf.corpus.rejects import pass_over
from textclf.corpus.source import SplitColumn
from textclf.errors import ConfigError, DataError
from textclf.evaluation.suggestion_files import Suggestion
from textclf.jobs.inputs import (
    STREAM,
    files_read,
    label_descriptions,
    open_reader,
    output_folder,
    read_all,
)
from textclf.model.bundle import Bundle
from textclf.runs.finding import HOME, named_or_newest, new_folder, open_bundle
from textclf.runs.stored_model import StoredModel
from textclf.system import log
from textclf.system.file_formats import format_of
from textclf.system.installation import python
from textclf.system.outputs import Inputs, Output
from textclf.system.permissions import no_more_readable_than
from textclf.system.storage import user_path

_SHEET = "check.xlsx"


class AuditResult(NamedTuple):
    """What was found, and where it was written."""

    audit: Audit
    folder: Path


def audit(config: Config) -> AuditResult:
    """Audit the documents of `input`, with any checked sheets in `data.path`."""
    if not config.input or config.input == STREAM:
        raise ConfigError(
            "Name the file to audit with input=FILE. A checked sheet goes beside it, as data.path."
        )
    source, files = named_or_newest(config.run), find_files(config.input, "input")
    checked = [find_files(path, "data.path") for path in as_list(config.data.path)]
    read = [*files, *itertools.chain(*checked)]
    folder = output_folder(config, source, read, audit_files)
    if config.audit.sheet:
        format_of(user_path(config.audit.sheet))  # refuses an ending that would mislead
    with no_more_readable_than(read, folder or HOME):
        bundle = open_bundle(source, config)
        sheets = CheckedSheets(checked, config.data, bundle)
        found, draw = _investigate(config, source, bundle, files, sheets)
        folder, model = folder or new_folder("audit"), bundle.model
        inputs = partial(files_read, config, source, read)
        writer = _SheetWriter(
            config, source, folder, inputs, label_descriptions(source, model.labels)
        )
        is_wanted = not checked or "audit.count" in config.typed
        rows = sheet_rows(model, draw, config.audit.count, sheets) if is_wanted else []
        groups = [group_rows(model, own.typical) for own in found.groups or ()]
        found = replace(found, files=writer.write_groups(groups, writer.write_draw(rows, found)))
        write_audit(folder, found)
    return AuditResult(found, folder)


def _investigate(
    config: Config, source: StoredModel, bundle: Bundle, files: list[Path], sheets: CheckedSheets
) -> tuple[Audit, Draw]:
    """Read the documents once, and again if they have new groups."""
    bundle.model.prepare()
    by = SplitColumn(config.audit.by, "audit.by") if config.audit.by else None
    open_input = partial(open_reader, files, source, config, labelled=False, split_column=by)
    reader, count = open_input(), max(config.audit.count, min(2 * sheets.rows, MOST_CHECKED))
    has_ids = bool(reader.layout and reader.layout.id)
    surveyed = survey(bundle, read_all(reader, config), has_ids, count)
    if not surveyed.sums.documents:
        raise DataError(f"{config.input} has no documents. Name another file.")
    found = find(Path(config.input or "").name, bundle, surveyed, config.audit.by)
    if config.data.path:
        given = sheets.labels_of(surveyed.draw, count)
        found = with_checks(found, bundle, surveyed.sums, surveyed.draw, given)
    if groups := surveyed.drift.new_groups():
        log.info("Finding the documents of the new groups.")
        with log.quiet():
            members = find_members(groups, open_input().batches(pass_over), bundle.model.cores)
        found = replace(found, groups=members)
    if record := source.training_record():
        found = replace(found, expected_micro_f1=record.metrics.expected_micro_f1)
    return found, surveyed.draw


class _SheetWriter(NamedTuple):
    """Writes the suggestion files, and spells the commands that go on with them."""

    config: Config
    source: StoredModel
    folder: Path
    inputs: Callable[[Path], Inputs]
    descriptions: dict[str, str]

    def write_groups(self, groups: list[list[Suggestion]], files: Files) -> Files:
        """Write each new group's documents, and add their commands."""
        paths = [self.folder / f"new-{number + 1}.xlsx" for number in range(len(groups))]
        for path, rows in zip(paths, groups, strict=True):
            self._write(Output(path, "a new group"), rows)
        start = {"train.start_from": str(self.source.folder)}
        trainings = [_command("train", start | {"data.path": str(path)}) for path in paths]
        return files._replace(
            label_groups=list(map(self._label_command, paths)),
            train_groups=trainings if self.source.training_record() else (),
        )

    def write_draw(self, rows: list[Suggestion], audit: Audit) -> Files:
        """Write the rows that no sheet has yet, if there are any."""
        earlier = as_list(self.config.data.path)
        if not rows:
            total = audit.check.rows + audit.check.rows_to_halve if audit.check else 0
            more = {"audit.count": total, "audit.sheet": None}
            return Files(extend_sheet=self._audit_command(more) if total <= MOST_CHECKED else "")
        first = (
            user_path(self.config.audit.sheet) if self.config.audit.sheet else self.folder / _SHEET
        )
        later = (first.with_stem(f"{first.stem}-{number}") for number in itertools.count(2))
        taken = {user_path(name).resolve() for name in earlier}
        path = next(own for own in itertools.chain([first], later) if own.resolve() not in taken)
        self._write(Output(path, "a sheet to check", key="audit.sheet"), rows)
        sheets = [*earlier, str(path)] if earlier else str(path)
        keys = {"data.path": sheets, "audit.count": None, "audit.sheet": None}
        return Files(path, len(rows), self._label_command(path), self._audit_command(keys))

    def _write(self, output: Output, rows: list[Suggestion]) -> None:
        """Write a file, unless it is there with somebody's work in it."""
        assert output.path
        try:
            output.check(self.inputs(output.path), self.config.overwrite)
        except ConfigError as refusal:
            log.warn(f"{refusal} It stays as it is. If it is a checked sheet, add it as data.path.")
        else:
            write_sheet(output, rows, self.descriptions)

    def _audit_command(self, changes: Keys) -> str:
        places = {"run": str(self.source.folder), "output": str(self.folder), "overwrite": None}
        return _command("audit", {**self.config.typed, **places, **changes})

    def _label_command(self, path: Path) -> str:
        return _command("label", {"output": str(path)})


def _command(name: str, keys: Keys) -> str:
    words = [f"{key}={shlex.quote(as_typed(own))}" for key, own in keys.items() if own is not None]
    return " ".join([python(), f"-m textclf.{name}", *words])
