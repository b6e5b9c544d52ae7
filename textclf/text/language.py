"""Tell English from other languages, which is all that choosing an encoder takes."""

from collections import Counter
from collections.abc import Sequence

from textclf.text.words import split_words

# Common in any English text, and hardly words in other languages that are written in Latin letters.
_ENGLISH_WORDS = frozenset(
    {"the", "and", "of", "to", "that", "with", "this", "you", "it", "for", "are", "not", "from"}
    | {"have", "has", "how", "what", "can", "be", "my", "they", "said", "but", "at", "when"}
)
_LEAST_ENGLISH_SHARE = 0.06  # of the words. English prose has about 0.2.
_SAMPLE_CHARACTERS = 2000  # of each text


def is_english(texts: Sequence[str]) -> bool:
    """Tell whether texts are mostly in English."""
    tokens = split_words([text[:_SAMPLE_CHARACTERS] for text in texts]).flatten().to_pylist()
    counts = Counter(token for token in tokens if not token.isdigit())
    return sum(counts[word] for word in _ENGLISH_WORDS) >= _LEAST_ENGLISH_SHARE * counts.total()
