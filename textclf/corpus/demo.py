"""A seeded generator of synthetic support tickets, of any number and length."""

import random
from collections.abc import Iterator

from textclf.corpus.document import Document

# label: (how often it is raised, what the complaint is about, what went wrong)
_TOPICS = {
    "billing": (
        5,
        ["my latest invoice", "the monthly charge", "our card statement", "the renewal fee"],
        ["is higher than we agreed", "was taken twice", "lists the wrong tax", "makes no sense"],
    ),
    "login": (
        4,
        ["my password", "the sign-in code", "the reset link", "our single sign-on"],
        ["is rejected every time", "expired at once", "locked me out", "stopped working"],
    ),
    "shipping": (
        4,
        ["the parcel", "my delivery", "the courier's van", "our second box"],
        ["went to the wrong street", "is a week late", "is stuck at the depot", "never arrived"],
    ),
    "app_crash": (
        3,
        ["the mobile app", "the desktop client", "the editor", "the new version"],
        ["freezes on launch", "closes without warning", "shows a blank screen", "stopped working"],
    ),
    "refund": (
        2,
        ["my refund", "the money for my return", "the promised credit", "our deposit"],
        ["has not been paid back", "is still pending", "was only partly repaid", "never arrived"],
    ),
    "feature_request": (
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
_NAMES = 300_000
_MISLABELLED = 0.03


def tickets(count: int, words: int, seed: int) -> Iterator[Document]:
    """Yield `count` tickets of about `words` words. Longer ones have more asides."""
    rng = random.Random(seed)
    names = list(_TOPICS)
    weights = [topic[0] for topic in _TOPICS.values()]
    for number in range(1, count + 1):
        raised = rng.choices([0, 1, 2, 3], [1, 12, 6, 2])[0]
        labels = list(dict.fromkeys(rng.choices(names, weights, k=raised)))
        sentences = [
            f"{rng.choice(_TOPICS[label][1])} {rng.choice(_TOPICS[label][2])}.".capitalize()
            for label in labels
        ]
        asides = round((words * rng.lognormvariate(-0.05, 0.3) - 3 - 7 * len(labels)) / 9.6)
        for _ in range(max(asides, not labels)):
            sentences.append(rng.choice(_ASIDES).format(_name(rng), _name(rng), _name(rng)))
        rng.shuffle(sentences)
        if rng.random() < _MISLABELLED:
            labels = labels[1:] if labels else [rng.choice(names)]
        text = " ".join([rng.choice(_OPENINGS), *sentences, rng.choice(_CLOSINGS)])
        yield Document(f"ticket-{number}", text.strip(), tuple(sorted(labels)))


def _name(rng: random.Random) -> str:
    """Draw an invented product or place. Ranks follow Zipf's law, as words do."""
    rank = int(len(_SYLLABLES) * (_NAMES / len(_SYLLABLES)) ** rng.random())
    name = ""
    while rank:
        rank, digit = divmod(rank, len(_SYLLABLES))
        name += _SYLLABLES[digit]
    return name.capitalize()
