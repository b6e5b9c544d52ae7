"""What a file may ask of us, and the fault of one that cannot be read."""

MOST_CHARACTERS = 32_000_000  # in a line, a row or a document
MOST_DEPTH = 64
MOST_LABELS = 1_000_000
MOST_FILES = 1_000_000  # in a folder or glob
MOST_EXPANSION = 500  # times a compressed file's size, once past FREE_BYTES
FREE_BYTES = 256 << 20

SAMPLE_ROWS = 2000  # A layout is detected from this much of a file.
SAMPLE_CHARACTERS = 4_000_000
MOST_ROWS_SEARCHED = 200_000  # for labels, where the sample has none

EXCERPT = 60  # characters of a cell that a message quotes
NAME_EXCERPT = 40  # and of a column's or label's name


class Unreadable(Exception):
    """Says what is wrong and what to type next. The reader adds the file's name."""

    def __init__(self, fault: str, line: int | None = None) -> None:
        super().__init__(fault)
        self.line = line


def too_long(line: int | None) -> Unreadable:
    """Return the error for a row that is over the limit of characters."""
    return Unreadable(
        f"this row is over the limit of {MOST_CHARACTERS:,} characters. Shorten it, or check "
        "that the file has one document a row.",
        line,
    )


def too_deep(line: int | None) -> Unreadable:
    """Return the error for JSON that is over the limit of nesting."""
    return Unreadable(f"JSON is nested over the limit of {MOST_DEPTH} levels. Flatten it.", line)


def check_expansion(unpacked: int, packed: int) -> None:
    """Refuse a file of `packed` bytes if `unpacked` bytes are too many to come out of it."""
    if unpacked > max(FREE_BYTES, MOST_EXPANSION * packed):
        raise Unreadable(
            f"it expands over the limit of {MOST_EXPANSION} times its size. "
            "If you trust it, unpack it yourself and name the result."
        )
