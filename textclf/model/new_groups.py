"""Find groups of texts that are like each other, and unlike anything in training.

Each word that has become clearly more common starts a group. Texts join it if they are nearer to
its centre than to that of any training cluster. Most such groups are chance, or a known subject
that has grown, so each must then pass the tests in `_is_new`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import betainc

from textclf.text.bags import unit_rows
from textclf.text.clusters import Clusters, Vocabulary, has_letter, sum_members
from textclf.text.known_words import first_tokens
from textclf.text.privacy import FEWEST_DOCUMENTS, count_uses, has_long_number
from textclf.text.texts import Texts
from textclf.text.tokenizer import Tokens

_FEWEST_USES = 3  # among the new texts, of a word that training lacks
# A word starts a group if it is so many times as common, with at most this chance.
_LEAST_RISE, _CHANCE_OF_SEED = 1.5, 3e-3
_CHANCE_OF_BEST_SEED = 3e-4  # Without any such word, nothing is looked for.
_MOST_SEEDS, _ROUNDS, _MOST_GROUPS = 40, 4, 10
_MOST_TRIED, _MOST_SHARED = 300, 0.6  # words, and of a word's texts that may have a better word
_EVEN_PART = 0.1  # in a group's centre, to which the model's doubt of a text adds up to 1
_LOW_FAMILIARITY = 0.1  # the quantile that a text's similarity to its group must reach
_LEADING_WORDS, _WORDS_NAMED = 30, 10
# What a new group must have:
_FEWEST_TEXTS, _LEAST_SHARE = 10, 0.003
_LEAST_LEAD = 1.1  # times the similarity to training
# Its words are more common by so many standard errors, and by more the surer the model is.
_STANDARD_ERRORS, _FURTHER_IF_SURE = 2.6, 3
_LEAST_NEW_SHARE = 0.2  # of its words' uses, beyond what training leads one to expect
# The model must be unsure of it, beside validation documents and in the score of its best label,
_MOST_SURENESS, _MOST_CONFIDENCE = 0.6, 0.85
# unless it is large and far from training, since a label such as "other" takes anything.
_FAR_TEXTS, _FAR_LEAD, _FAR_NEW_SHARE = 20, 2.5, 0.6
_COPIES, _MANY_COPIES = 0.8, 0.02  # Texts so alike are one text, unless they are such a share.
_SAME_GROUP = 0.5  # the cosine similarity from which two centres are of one subject
_LEAST_LENGTH = 1e-3


@dataclass(frozen=True)
class NewGroups:
    """Some groups, the most notable first."""

    clusters: Clusters
    vocabulary: Vocabulary  # with the new texts' own words
    centres: sparse.csr_array  # float32[centres, words], unit vectors
    groups: np.ndarray  # int[centres]: the group that each belongs to
    words: list[list[str]]  # of each group, the most telling first
    least_similarity: float
    share: float  # of the texts that they were found among

    def assign(self, texts: Texts) -> tuple[np.ndarray, np.ndarray]:
        """Return each text's group or -1, and its similarity to the nearest group."""
        tokens = first_tokens(texts, self.clusters.word_rules)
        vectors = self.vocabulary.vectors(self.vocabulary.counts(tokens))
        products = (vectors @ self.centres.T).toarray()
        similarity, groups = products.max(axis=1), np.full(len(texts), -1)
        near = np.flatnonzero(similarity > self.least_similarity)
        members = near[similarity[near] > self.clusters.familiarity(vectors[near])]
        groups[members] = self.groups[products[members].argmax(axis=1)]
        return groups, similarity


class _Sample(NamedTuple):
    """New texts, beside training."""

    vocabulary: Vocabulary
    has_word: sparse.csr_array  # 0/1 [texts, words]
    rates: np.ndarray  # float[words]: the share of the texts that have each
    usual_rates: np.ndarray  # the same in training
    confidences: np.ndarray  # float[texts]: the score of each one's best label
    sureness: np.ndarray  # float[texts]: the share of validation documents with a lower one


def find_new_groups(
    clusters: Clusters, texts: Texts, confidences: np.ndarray, usual: np.ndarray
) -> NewGroups | None:
    """Look for groups among a few thousand texts.

    confidences, usual: the score of the best label, of each text and of each validation document
    """
    tokens = first_tokens(texts, clusters.word_rules)
    vocabulary = _with_own_words(clusters.vocabulary, tokens)
    counts = vocabulary.counts(tokens)
    has_word = counts.sign()
    # Training's rarest words are not kept, so an unknown one may have had nearly enough uses.
    usual_rates = vocabulary.uses.clip(FEWEST_DOCUMENTS - 1) / vocabulary.texts
    ranks = [np.searchsorted(np.sort(usual), confidences, side) for side in ("left", "right")]
    sureness = np.mean(ranks, axis=0) / len(usual)
    sample = _Sample(
        vocabulary, has_word, has_word.mean(axis=0), usual_rates, confidences, sureness
    )
    if not len(seeds := _find_seeds(sample)):
        return None
    vectors = vocabulary.vectors(counts)
    familiarity = clusters.familiarity(vectors)
    least = float(np.quantile(familiarity, _LOW_FAMILIARITY))
    is_member = has_word[:, seeds].toarray().T > 0
    for _ in range(_ROUNDS):
        parts = is_member * (_EVEN_PART + 1 - sureness)
        sums = sum_members(parts, vectors)
        similarity = _similarity_to_others(vectors, sums, parts)
        is_member = similarity > np.maximum(familiarity, least)

    centres, kept, is_free = unit_rows(sums), list[int](), np.ones(len(texts), bool)
    fewest = max(_FEWEST_TEXTS, _LEAST_SHARE * len(texts))
    for group in np.argsort(-(is_member * (similarity - familiarity)).sum(axis=1), kind="stable"):
        own = is_member[group] & is_free
        is_large = own.sum() >= max(fewest, is_member[group].sum() / 2)
        if is_large and _is_new(
            sample, own, centres[[group]], similarity[group, own].mean(), familiarity[own].mean()
        ):
            kept.append(group)
            is_free &= ~own
    if not kept:
        return None
    groups = _join_alike(centres[kept])
    kept, groups = np.array(kept)[groups < _MOST_GROUPS].tolist(), groups[groups < _MOST_GROUPS]
    members = [is_member[kept][groups == group].any(axis=0) for group in range(groups.max() + 1)]
    joined = sum_members(np.array(members), vectors)
    words = [_telling_words(sample, joined[[group]], tokens) for group in range(joined.shape[0])]
    share = float(np.any(members, axis=0).mean())
    return NewGroups(clusters, vocabulary, centres[kept], groups, words, least, share)


def _join_alike(centres: sparse.csr_array) -> np.ndarray:
    """Return int[centres]: each one's group, which is that of an earlier one if they are alike."""
    similarity, groups = (centres @ centres.T).toarray(), [0]
    for number in range(1, len(similarity)):
        nearest = similarity[number, :number].argmax()
        is_alike = similarity[number, nearest] >= _SAME_GROUP
        groups.append(groups[nearest] if is_alike else max(groups) + 1)
    return np.array(groups)


def _with_own_words(vocabulary: Vocabulary, tokens: Tokens) -> Vocabulary:
    """Add the words that recur in the new texts. Training keeps none with a long number."""
    _, uses = count_uses(tokens.indices, tokens.lengths, len(tokens.hashes))
    new = np.flatnonzero((uses >= _FEWEST_USES) & (vocabulary.find(tokens.hashes) < 0))
    is_kept = [has_letter(word) and not has_long_number(word) for word in tokens.distinct[new]]
    return vocabulary.with_new(np.unique(tokens.hashes[new[is_kept]]))


def _find_seeds(sample: _Sample) -> np.ndarray:
    """Return the words whose rise is least likely to be chance."""
    texts, trained = len(sample.sureness), sample.vocabulary.texts
    has_risen = (sample.rates > _LEAST_RISE * sample.usual_rates) & (sample.vocabulary.weights > 0)
    words = np.flatnonzero(has_risen & (sample.rates * texts >= FEWEST_DOCUMENTS))
    uses, usual_uses = sample.rates[words] * texts, sample.usual_rates[words] * trained
    chances = betainc(uses, usual_uses + 1, texts / (texts + trained))  # a binomial's tail
    if chances.min(initial=1) > _CHANCE_OF_BEST_SEED:
        return words[:0]
    order = np.argsort(chances, kind="stable")[:_MOST_TRIED]
    words = words[order[chances[order] < _CHANCE_OF_SEED]]
    # One large change has many words, which must not crowd out those of a small one.
    uses_together = (sample.has_word[:, words].T @ sample.has_word[:, words]).toarray()
    follows = np.triu(uses_together > _MOST_SHARED * uses_together.diagonal(), 1).any(axis=0)
    return words[~follows][:_MOST_SEEDS]


def _similarity_to_others(
    vectors: sparse.csr_array, sums: sparse.csr_array, parts: np.ndarray
) -> np.ndarray:
    """Return float[groups, texts] cosines with each group's sum, less the text's own part of it."""
    products = (sums @ vectors.T).toarray()
    own = parts * (sums.sign() @ vectors.power(2).T).toarray()
    lengths = sums.power(2).sum(axis=1)[:, None] + parts * (own - 2 * products)
    return (products - own) / np.sqrt(lengths.clip(_LEAST_LENGTH))


def _is_new(
    sample: _Sample,
    is_member: np.ndarray,
    centre: sparse.csr_array,
    similarity: float,
    familiarity: float,
) -> bool:
    """Judge a group, given its texts' mean similarity to each other and to training."""
    are_copies = similarity > _COPIES and is_member.mean() < _MANY_COPIES
    new_share = centre.data**2 @ _new_shares(sample, centre.indices)
    if are_copies or similarity < _LEAST_LEAD * familiarity or new_share < _LEAST_NEW_SHARE:
        return False
    sureness, confidence = sample.sureness[is_member].mean(), sample.confidences[is_member].mean()
    is_unsure = sureness <= _MOST_SURENESS and confidence <= _MOST_CONFIDENCE
    is_far = similarity >= _FAR_LEAD * familiarity and new_share >= _FAR_NEW_SHARE

    leading = np.argsort(-centre.data, kind="stable")[:_LEADING_WORDS]
    words, weights = centre.indices[leading], centre.data[leading]
    matches = sample.has_word[:, words] @ weights
    rise = matches.mean() - sample.usual_rates[words] @ weights
    error = matches.std() * np.sqrt(1 / len(matches) + 1 / sample.vocabulary.texts)
    if is_far and is_member.sum() >= _FAR_TEXTS:
        return rise > _STANDARD_ERRORS * error
    return is_unsure and rise > (_STANDARD_ERRORS + _FURTHER_IF_SURE * sureness) * error


def _new_shares(sample: _Sample, words: np.ndarray) -> np.ndarray:
    """Return the share of each word's uses that training does not lead one to expect."""
    return (1 - sample.usual_rates[words] / sample.rates[words]).clip(0)


def _telling_words(sample: _Sample, centre: sparse.csr_array, tokens: Tokens) -> list[str]:
    merits = centre.data * np.sqrt(_new_shares(sample, centre.indices))
    best = centre.indices[np.argsort(-merits, kind="stable")[:_WORDS_NAMED]]
    hashes = sample.vocabulary.hashes[best]
    return [tokens.distinct[int((tokens.hashes == own).argmax())] for own in hashes]
