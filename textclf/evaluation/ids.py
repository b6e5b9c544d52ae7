"""Match documents to predictions where the two sides spell generated ids in different ways."""

import re
from collections.abc import Sequence

_FILE_AND_ROW = re.compile(r".+:\d+")


def id_aliases(ours: Sequence[str], theirs: Sequence[str]) -> dict[str, str]:
    """Return the prediction's id for each document's, or nothing where ids match as they are.

    ours: the ids of all documents of some files, in order
    theirs: the ids of the predictions, in order

    Standard input, other programs and version 1 of the shards count documents from 1. That is
    trusted only where both sides have equally many, since a count may have left rows out.
    """
    if not set(ours).isdisjoint(theirs):
        return {}
    counted = [str(number) for number in range(1, len(ours) + 1)]
    if _are_generated(ours) and _are_generated(theirs):
        by_name = {_without_folders(id_): id_ for id_ in theirs}
        if len(by_name) == len(theirs) and len(set(map(_without_folders, ours))) == len(ours):
            return {id_: by_name.get(_without_folders(id_), id_) for id_ in ours}
    elif len(ours) == len(theirs):
        if _are_generated(ours) and set(theirs) == set(counted):
            return dict(zip(ours, counted, strict=True))
        if _are_generated(theirs) and list(ours) == counted:
            return dict(zip(ours, theirs, strict=True))
    return {}


def is_by_count(ours: Sequence[str], aliases: Sequence[str]) -> bool:
    """Tell whether `id_aliases` has matched documents by their places and not by their names."""
    return _are_generated(ours) != _are_generated(aliases)


def _are_generated(ids: Sequence[str]) -> bool:
    return all(map(_FILE_AND_ROW.fullmatch, ids))


def _without_folders(id_: str) -> str:
    """Drop the folders that tell files of one name apart where those are read together."""
    return id_.rpartition("/")[2]
