"""Files that are one document each: in a folder for each label, or beside a file of labels."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from textclf.config import DataConfig
from textclf.corpus.decoding import Decoder
from textclf.corpus.formats import unsupported
from textclf.corpus.limits import MOST_CHARACTERS, Unreadable, too_long
from textclf.corpus.rows import Row, Table
from textclf.corpus.unpacking import blocks
from textclf.errors import DataError

_TEXT_SUFFIXES = ("", ".txt", ".text", ".md", ".eml", ".html", ".htm")
_LABEL_SUFFIXES = (".key", ".tsv", ".lab")  # as Annif, Maui and Magpie name them
_PART_NAMES = {"train", "training", "valid", "validation", "val", "dev", "test", "testing"}
_FILES_A_LABEL = 2  # on average, at least
_MOST_FILES = 0.8  # the share of texts that speaks for a folder


def could_be_documents(files: Sequence[Path]) -> bool:
    """Tell by their names alone whether files could be labelled documents, one each."""
    folders = {path.parent for path in files}
    are_texts = sum(map(_is_text, files)) >= _MOST_FILES * len(files)
    return bool(_label_files(files)) or (
        are_texts and 1 < len(folders) <= len(files) / _FILES_A_LABEL
    )


def root_of(files: Sequence[Path]) -> Path:
    """Return the deepest folder that holds all of the files."""
    return Path(os.path.commonpath({path.parent for path in files}))


def read(files: Sequence[Path], config: DataConfig, labelled: bool) -> Table:
    """Read the files into the columns `id`, `text` and `labels`."""
    root, label_files = root_of(files), _label_files(files)
    skipped: Counter[str] = Counter()
    labels: Iterator[tuple[Path, list[str] | None]]
    if label_files or not labelled:
        kind = "a document a file"
        texts = [path for path in files if label_files.get(path.with_suffix("")) != path]
        labels = (
            (path, _labels_in(label_files.get(path.with_suffix("")), config)) for path in texts
        )
    else:
        kind = "a folder for each label"
        _check_for_parts(root, files)
        labels = _by_folder(root, files, skipped)

    def rows() -> Iterator[Row]:
        for number, (path, names) in enumerate(labels, 1):
            name = os.fsencode(path.relative_to(root)).decode(errors="backslashreplace")
            try:
                yield Row(0, number, {"id": name, "text": _text(path, config), "labels": names})
            except Unreadable as error:
                yield Row(0, number, name, f"{name}: {error}")

    return Table(kind, rows(), skipped=skipped)


def _is_text(path: Path) -> bool:
    return path.suffix.lower() in _TEXT_SUFFIXES or path.suffix[1:].isdigit()


def _label_files(files: Sequence[Path]) -> dict[Path, Path]:
    """Return the files of labels that stand beside texts, by their paths without a suffix."""
    texts = {path.with_suffix("") for path in files if path.suffix.lower() == ".txt"}
    found = {p.with_suffix(""): p for p in files if p.suffix.lower() in _LABEL_SUFFIXES}
    paired = len(found.keys() & texts)
    return found if paired > 1 and paired >= _MOST_FILES * len(found) else {}


def _labels_in(path: Path | None, config: DataConfig) -> list[str] | None:
    """Read a label a line. Annif writes its URI and a tab before it."""
    if path is None:
        return None
    try:
        lines = [line.split("\t") for line in _text(path, config).splitlines()]
    except Unreadable as error:
        raise DataError(f"{path}: {error}") from None
    return [
        cells[1] if len(cells) > 1 and cells[0].startswith("<") else cells[0] for cells in lines
    ]


def _check_for_parts(root: Path, files: Sequence[Path]) -> None:
    tops = sorted({path.relative_to(root).parts[0] for path in files if path.parent != root})
    if tops and _PART_NAMES.issuperset(name.lower() for name in tops):
        first = next((name for name in tops if name.lower().startswith("train")), tops[0])
        raise DataError(
            f"{root} has the folders {', '.join(tops)}, which are parts and not labels. Type "
            f"data.path={root / first}, and name the others with data.valid_path or data.test_path."
        )


def _by_folder(
    root: Path, files: Sequence[Path], skipped: Counter[str]
) -> Iterator[tuple[Path, list[str] | None]]:
    """Yield each distinct file, with the names of the folders that hold a copy."""
    has_subfolders = any(path.parent != root for path in files)
    copies: dict[bytes, list[Path]] = {}
    for path in files:
        with path.open("rb") as file:
            copies.setdefault(hashlib.file_digest(file, "sha256").digest(), []).append(path)
    if merged := len(files) - len(copies):
        skipped["copies of an earlier file"] = merged
    top = root if has_subfolders else root.absolute().parent
    for paths in copies.values():
        folders = [path.absolute().parent.relative_to(top.absolute()) for path in paths]
        yield paths[0], [folder.as_posix() for folder in folders if folder.parts] or None


def _text(path: Path, config: DataConfig) -> str:
    with path.open("rb") as file:
        unsupported.check_magic(file.read(unsupported.LONGEST_MAGIC))
    pieces, size = [], 0
    for piece in Decoder(blocks(path), config.encoding):
        pieces.append(piece)
        size += len(piece)
        if size > MOST_CHARACTERS:
            raise too_long(None)
    text = "".join(pieces)
    if "\0" in text:
        raise Unreadable("this is not text. Move it out of the folder.")
    return text
