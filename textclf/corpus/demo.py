"""A seeded generator of synthetic support tickets, of any number and length."""

import random
from collections.abc import Iterator
from typing import NamedTuple

from textclf.corpus.documents import Document


class _Topic(NamedTuple):
    """What tickets with one label say."""

    weight: int  # how often it is raised
    subjects: list[str]  # what the complaint is about
    complaints: list[str]  # what went wrong


_TOPICS = {
    "billing": _Topic(
        5,
        ["my latest invoice", "the monthly charge", "our card statement", "the renewal fee"],
        ["is higher than we agreed", "was taken twice", "lists the wrong tax", "makes no sense"],
    ),
    "login": _Topic(
        4,
        ["my password", "the sign-in code", "the reset link", "our single sign-on"],
        ["is rejected every time", "expired at once", "locked me out", "stopped working"],
    ),
    "shipping": _Topic(
        4,
        ["the parcel", "my delivery", "the courier's van", "our second box"],
        ["went to the wrong street", "is a week late", "is stuck at the depot", "never arrived"],
    ),
    "app_crash": _Topic(
        3,
        ["the mobile app", "the desktop client", "the editor", "the new version"],
        ["freezes on launch", "closes without warning", "shows a blank screen", "stopped working"],
    ),
    "refund": _Topic(
        2,
        ["my refund", "the money for my return", "the promised credit", "our deposit"],
        ["has not been paid back", "is still pending", "was only partly repaid", "never arrived"],
    ),
    "feature_request": _Topic(
        2,
        ["a dark theme", "an offline mode", "a calendar export", "bulk editing"],
        ["would save us hours", "is on our wish list", "would be welcome", "should be added"],
    ),
}
_OPENINGS = ["Hello,", "Hi there,", "Good morning,", "Dear team,", ""]
_CLOSINGS = ["Thanks.", "Please advise.", "Can you help?", "Best regards.", ""]
_ASIDES = [
    "We use {} and {} at the {} office.",
    "Our {} team moved from {} to {} last spring.",
    "This concerns the projects {}, {} and {}.",
    "I first noticed it in {} while setting up {} for {}.",
    "The workspace {} is shared with {} and {}.",
]
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_NAMES = 300_000  # invented products and places
_TOPIC_COUNT_WEIGHTS = [1, 12, 6, 2]  # how often a ticket raises 0, 1, 2 or 3 topics
_MISLABELLED = 0.03

# A ticket's length is log-normal, with the length asked for as its mean.
_LENGTH_MU, _LENGTH_SIGMA = -0.05, 0.3
_GREETING_WORDS, _COMPLAINT_WORDS, _ASIDE_WORDS = 3, 7, 9.6


def tickets(count: int, words: int, seed: int) -> Iterator[Document]:
    """Yield `count` tickets of about `words` words. Longer ones have more asides."""
    rng = random.Random(seed)
    for number in range(1, count + 1):
        labels = _draw_labels(rng)
        sentences = _draw_sentences(rng, labels, words)
        if rng.random() < _MISLABELLED:
            labels = labels[1:] if labels else [rng.choice(list(_TOPICS))]
        text = " ".join([rng.choice(_OPENINGS), *sentences, rng.choice(_CLOSINGS)])
        yield Document(f"ticket-{number}", text.strip(), tuple(sorted(labels)))


def _draw_labels(rng: random.Random) -> list[str]:
    [count] = rng.choices(range(len(_TOPIC_COUNT_WEIGHTS)), _TOPIC_COUNT_WEIGHTS)
    weights = [topic.weight for topic in _TOPICS.values()]
    return list(dict.fromkeys(rng.choices(list(_TOPICS), weights, k=count)))


def _draw_sentences(rng: random.Random, labels: list[str], words: int) -> list[str]:
    """Draw a complaint for each label, and asides to fill the ticket's length."""
    sentences = []
    for label in labels:
        topic = _TOPICS[label]
        complaint = f"{rng.choice(topic.subjects)} {rng.choice(topic.complaints)}."
        sentences.append(complaint.capitalize())
    length = words * rng.lognormvariate(_LENGTH_MU, _LENGTH_SIGMA)
    asides = round((length - _GREETING_WORDS - _COMPLAINT_WORDS * len(labels)) / _ASIDE_WORDS)
    if not labels:
        asides = max(asides, 1)
    for _ in range(asides):
        aside = rng.choice(_ASIDES)
        sentences.append(aside.format(_draw_name(rng), _draw_name(rng), _draw_name(rng)))
    rng.shuffle(sentences)
    return sentences


def _draw_name(rng: random.Random) -> str:
    """Draw an invented product or place. Ranks follow Zipf's law, as words do."""
    rank = int(len(_SYLLABLES) * (_NAMES / len(_SYLLABLES)) ** rng.random())
    name = ""
    while rank:
        rank, digit = divmod(rank, len(_SYLLABLES))
        name += _SYLLABLES[digit]
    return name.capitalize()
