"""The second pass of an audit, which finds every document of the new groups."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from textclf.corpus.documents import Documents
from textclf.model.new_groups import NewGroups
from textclf.model.sampling import LowestLots
from textclf.system.pool import in_parallel
from textclf.text.columns import Strings
from textclf.text.texts import rebatch

_MOST_TYPICAL = 200


class NewGroup(NamedTuple):
    """Texts that are like each other, and unlike anything in training."""

    words: list[str]
    ids: Strings  # of all its documents, in the file's order
    typical: Documents  # some of them, the most typical first


def find_members(groups: NewGroups, batches: Iterable[Documents], cores: int) -> list[NewGroup]:
    """Go through the documents again, and return the groups with their own."""
    ids: list[list[Strings]] = [[] for _ in groups.words]
    typical = [LowestLots[Documents](_MOST_TYPICAL) for _ in groups.words]
    assigned = in_parallel(lambda own: (own, *groups.assign(own.texts)), rebatch(batches), cores)
    for documents, numbers, similarity in assigned:
        for number in np.unique(numbers[numbers >= 0]).tolist():
            members = documents[numbers == number]
            ids[number].append(members.ids)
            typical[number].add(-similarity[numbers == number], members)
    return [
        NewGroup(words, Strings.concat(own), some.kept()[1])
        for words, own, some in zip(groups.words, ids, typical, strict=True)
        if own
    ]
