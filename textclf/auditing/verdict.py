"""An audit's findings in sentences, which the terminal and the page share."""

from collections.abc import Iterator

import numpy as np

from textclf.auditing.findings import Audit, BySlice, Change
from textclf.corpus.tools.suggestions import CHECKED
from textclf.system import log

_NAMED, _WORDS_NAMED = 4, 4


def percent(share: float) -> str:
    """Spell a share, with a further digit if it is very small."""
    return f"{share:.2%}" if 0 < share < 0.001 else f"{share:.1%}"


def on_shares(audit: Audit) -> Iterator[str]:
    """Say which shares have changed, since training and between slices."""
    if (training := audit.training) is not None:
        shares, changed = audit.shares.estimate, np.flatnonzero(audit.has_changed)
        changed = changed[np.argsort(-abs(shares - training)[changed], kind="stable")]
        names = [
            f"{audit.labels[n]} {percent(training[n])} to {percent(shares[n])}" for n in changed
        ]
        yield (
            f"Since training, {_labels(len(names))} changed by more than chance: {_some(names)}"
            if names
            else "No label's share differs from training's by more than chance."
        )
    if audit.by:
        changes = [spell_change(audit, audit.by, own) for own in audit.by.changes[: _NAMED + 1]]
        between = "From month to month" if audit.by.is_months else f"By {audit.by.column}"
        yield (
            f"{between}, {len(audit.by.changes):,} of the differences are more than chance: "
            f"{_some(changes)}"
            if changes
            else f"{between}, no share differs by more than chance."
        )


def spell_change(audit: Audit, by: BySlice, change: Change) -> str:
    """Spell a change between slices."""
    label, before, after = audit.labels[change.label], percent(change.before), percent(change.after)
    if by.is_months:
        return f"{label} {before} to {after} in {change.slice}"
    return f"{label} {after} in {change.slice} against {before} elsewhere"


def on_new_texts(audit: Audit) -> Iterator[str]:
    """Say what is unlike training."""
    if audit.groups:
        names = [
            f"{len(own.ids):,} on “{' '.join(own.words[:_WORDS_NAMED])}”" for own in audit.groups
        ]
        yield f"Some groups of texts are unlike anything in training: {_some(names)}"
    elif audit.groups is not None:
        yield "No group of texts was found that is unlike training."
    if audit.drift:
        yield f"Beside the validation part, {'; '.join(audit.drift)}."
    if audit.unfamiliar:
        yield f"Texts that may fit no label, being mostly in unknown words: {audit.unfamiliar:,}."


def on_checks(audit: Audit) -> Iterator[str]:
    """Say how right the model is, or that only a check can show that."""
    if not (check := audit.check):
        yield (
            "No checked rows were used, so the shares hold only if the model errs as it did in "
            "validation." + " New kinds of text make that doubtful." * bool(audit.groups)
        )
        return
    score, low, high = check.micro_f1
    yield (
        f"By {check.rows:,} checked rows, the micro F1 on these documents is {score:.3f} "
        f"(95% interval {low:.3f} to {high:.3f}), and the shares rest on those rows."
    )
    if expected := audit.expected_micro_f1:
        promise = f"the {expected.low:.3f} to {expected.high:.3f} that training led one to expect"
        if high < expected.low:
            yield f"That is clearly below {promise}. Train again, with some of these documents."
        else:
            yield f"That is {'above' if low > expected.high else 'consistent with'} {promise}."


def next_steps(audit: Audit) -> Iterator[tuple[str, str]]:
    """Yield what to do next: a sentence, and the command that it ends in."""
    files = audit.files
    if files.sheet:
        yield (
            f"Check the {files.sheet_rows:,} rows of {files.sheet} from the top. Correct wrong "
            f"labels, mark right ones in the column {CHECKED}, and type:",
            files.use_sheet,
        )
        if files.label_sheet:
            yield (
                "To check them on a page instead of in a spreadsheet, first type:",
                files.label_sheet,
            )
    elif audit.check and audit.check.rows_to_halve:
        more = f"{audit.check.rows_to_halve:,} more checked rows would halve the intervals."
        yield f"{more} To draw them, type:" if files.extend_sheet else more, files.extend_sheet


def _labels(count: int) -> str:
    return "1 label has" if count == 1 else f"{count:,} labels have"


def _some(names: list[str]) -> str:
    return log.some(names, _NAMED) + "." * (len(names) <= _NAMED)
