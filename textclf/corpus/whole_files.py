"""Files that are one document each: in a folder for each label, or beside a file of labels."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from textclf.config import DataConfig, character
from textclf.corpus.decoding import Decoder, decode
from textclf.corpus.detect.names import names_a_part
from textclf.corpus.formats import unsupported
from textclf.corpus.limits import MOST_CHARACTERS, Unreadable, too_long
from textclf.corpus.rows import Row, Table
from textclf.corpus.unpacking import blocks
from textclf.errors import DataError

_TEXT_SUFFIXES = ("", ".txt", ".text", ".md", ".eml", ".html", ".htm")
_LONGEST_SUFFIX = 8  # A longer one is a hash.
_LABEL_SUFFIXES = (".key", ".keys", ".tsv", ".lab", ".labels")  # as Annif, Maui and Magpie do
_LABEL_FOLDERS = ("labels", "keys", "tags")
_UNLABELLED_FOLDERS = ("unlabelled", "unlabeled", "unsup")
_FILES_A_LABEL = 2  # on average, at least
_MOST_FILES = 0.8  # the share of texts that speaks for a folder

_Labelled = Iterator[
    tuple[Path, list[str] | None]
]  # None for a file without any word on its labels


def could_be_documents(files: Sequence[Path]) -> bool:
    """Tell by their names alone whether files could be labelled documents, one each."""
    folders = {path.parent for path in files}
    are_texts = sum(map(_is_text, files)) >= _MOST_FILES * len(files)
    are_sorted = are_texts and 1 < len(folders) <= len(files) / _FILES_A_LABEL
    return are_sorted or bool(_label_files(files))


def root_of(files: Sequence[Path]) -> Path:
    """Return the deepest folder that holds all of the files."""
    lineages = [{folder, *folder.parents} for folder in {path.parent for path in files}]
    shared = set.intersection(*lineages)
    return next((folder for folder in files[0].parents if folder in shared), Path())


def read(files: Sequence[Path], config: DataConfig, labelled: bool) -> Table:
    """Read the files into the columns `id`, `text` and `labels`."""
    root, label_files = root_of(files), _label_files(files)
    skipped: Counter[str] = Counter()
    labels: _Labelled
    if label_files or not labelled:
        kind, taken = "a document a file", {path.with_suffix("") for path in label_files.values()}
        texts = (p for p in files if p in label_files or p.with_suffix("") not in taken)
        labels = ((path, _labels_in(label_files.get(path), config)) for path in texts)
    else:
        kind, labels = "a folder for each label", _by_folder(files, skipped)

    def rows() -> Iterator[Row]:
        for number, (path, found) in enumerate(labels, 1):
            name = os.fsencode(path.relative_to(root)).decode(errors="backslashreplace")
            try:
                yield Row(0, number, {"id": name, "text": _text(path, config), "labels": found})
            except Unreadable as error:
                yield Row(0, number, name, f"{name}: {error}")

    return Table(kind, rows(), skipped=skipped)


def _is_text(path: Path) -> bool:
    suffix = path.suffix.lower()
    return suffix in _TEXT_SUFFIXES or suffix[1:].isdigit() or len(suffix) > _LONGEST_SUFFIX


def _label_files(files: Sequence[Path]) -> dict[Path, Path]:
    """Return each text's file of labels: of the same name, in its folder or in one beside it."""
    lists = {p for p in files if p.suffix in _LABEL_SUFFIXES or p.parent.name in _LABEL_FOLDERS}
    beside = {path.with_suffix(""): path for path in sorted(lists)}  # Annif's .tsv comes last.
    apart = {
        path.parent.parent / path.stem: path for path in lists if path.parent.name in _LABEL_FOLDERS
    }
    pairs = {
        path: found
        for path in files
        if path.suffix.lower() == ".txt" and path not in lists
        if (found := beside.get(path.with_suffix("")) or apart.get(path.parent.parent / path.stem))
    }
    return pairs if len(pairs) > 1 and len(pairs) >= _MOST_FILES * len(beside) else {}


def _labels_in(path: Path | None, config: DataConfig) -> list[str] | None:
    """Read a label a line, or several at a typed separator. Annif writes a URI and a tab first."""
    if path is None:
        return None
    try:
        lines = [line.split("\t") for line in _text(path, config).splitlines()]
    except Unreadable as error:
        raise DataError(f"{path}: {error}") from None
    labels = [cells[len(cells) > 1 and cells[0].startswith("<")] for cells in lines]
    if config.label_separator in (None, "none"):
        return labels
    return [name for line in labels for name in line.split(character(config.label_separator))]


def _by_folder(files: Sequence[Path], skipped: Counter[str]) -> _Labelled:
    """Yield each distinct file, with the names of the folders that hold a copy."""
    root, inside = root_of(files), list(files)
    while len({path.parent for path in inside}) > 1 and root in {path.parent for path in inside}:
        inside = [path for path in inside if path.parent != root]
        root = root_of(inside)
        skipped["outside the labels' folders"] = len(files) - len(inside)
    top = root.absolute().parent if inside[0].parent == root else root.absolute()
    folders = {path: path.absolute().parent.relative_to(top) for path in inside}
    _check_for_parts(root, sorted({folder.parts[0] for folder in folders.values()}))
    copies: dict[bytes, list[Path]] = {}
    for path in inside:
        with path.open("rb") as file:
            copies.setdefault(hashlib.file_digest(file, "sha256").digest(), []).append(path)
    if merged := len(inside) - len(copies):
        skipped["copies of an earlier file"] = merged
    for paths in copies.values():
        labels = (folders[path].as_posix() for path in paths)
        yield paths[0], [name for name in labels if name.lower() not in _UNLABELLED_FOLDERS] or None


def _check_for_parts(root: Path, tops: list[str]) -> None:
    if len(tops) > 1 and all(map(names_a_part, tops)):
        first = next((name for name in tops if "train" in name.lower()), tops[0])
        raise DataError(
            f"{root} has the folders {', '.join(tops)}, which are parts and not labels. Type "
            f"data.path={root / first}, and name the others with data.valid_path or data.test_path."
        )


def _text(path: Path, config: DataConfig) -> str:
    with path.open("rb") as file:
        unsupported.check_magic(file.read(unsupported.LONGEST_MAGIC))
    pieces, size = [], 0
    for piece in decode(Decoder(blocks(path), config.encoding)):
        pieces.append(piece)
        size += len(piece)
        if size > MOST_CHARACTERS:
            raise too_long(None)
    text = "".join(pieces)
    if "\0" in text:
        raise Unreadable("this is not text. Move it out of the folder.")
    return text
