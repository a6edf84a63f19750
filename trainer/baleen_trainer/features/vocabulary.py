"""Choosing the words and symbols of the `keywords` group from training mail."""

import math
import string
from collections import Counter, defaultdict
from collections.abc import Sequence

from baleen_core.columns.groups.keywords import KEYWORD, SYMBOL
from baleen_core.columns.word_counts import WordCounts
from baleen_trainer.features.examples import Example

# A model stores its keywords as text, so none may be private to one or two correspondents.
MIN_SENDERS = 3
MIN_LETTERS, MAX_LETTERS = 4, 24
MAX_MESSAGES_EACH = 3_000


def choose_keywords(examples: Sequence[Example], count: int) -> list[str]:
    """The names of the columns whose presence differs most between ham and spam."""
    shares: dict[bool, Counter[bytes]] = {}
    sizes: dict[bool, int] = {}
    senders: defaultdict[bytes, set[bytes | int]] = defaultdict(set)
    for label in (False, True):
        newest = [e.features for e in examples if e.spam == label][-MAX_MESSAGES_EACH:]
        shares[label], sizes[label] = Counter(), len(newest)
        by_sender: defaultdict[bytes | int, set[bytes]] = defaultdict(set)
        for number, features in enumerate(newest):
            terms = _terms(features.text)
            shares[label].update(terms)
            # Mail with no From, as in some corpora, has no correspondent to protect.
            by_sender[features.traits.address or -1 - number] |= terms
        for sender, terms in by_sender.items():
            for term in terms:
                if len(senders[term]) < MIN_SENDERS:
                    senders[term].add(sender)

    def contrast(term: bytes) -> float:
        ham, spam = (math.sqrt(shares[label][term] / sizes[label]) for label in (False, True))
        return abs(spam - ham)

    shared = [term for term, seen in senders.items() if len(seen) >= MIN_SENDERS and _name(term)]
    return [_name(term) for term in sorted(shared, key=lambda t: (-contrast(t), t))[:count]]


def _terms(text: bytes) -> set[bytes]:
    return {
        *WordCounts(text).words,
        *(bytes([s]) for s in string.punctuation.encode() if s in text),
    }


def _name(term: bytes) -> str:
    """The column's name, or "" for a word that is too short, or has digits and may be a date."""
    text = term.decode()
    if len(text) == 1 and text in string.punctuation:
        return SYMBOL + text
    return KEYWORD + text if text.isalpha() and MIN_LETTERS <= len(text) <= MAX_LETTERS else ""
