"""What training keeps of each message, computed on every core.

Worker processes import this module, so it stays clear of scikit-learn.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import msgspec
import numpy as np
from joblib import Parallel, delayed

from baleen_core import columns
from baleen_core.columns.analysis import Analysis
from baleen_core.columns.groups import keywords, spambase, structure, tokens
from baleen_core.columns.groups.evidence import VIEWS
from baleen_core.message import Message, parse
from baleen_core.verdict_fields import ID, OBSERVED_STATUS, STATUS, value_of

BATCH_MESSAGES = 500
BATCH_BYTES = 16 << 20

_FIXED_COLUMNS = {
    "spambase": spambase.NAMES,
    "keywords": list(keywords.STATISTICS),
    "structure": list(structure.COLUMNS),
    "evidence": list(VIEWS),
    "tokens": list(tokens.COLUMNS),
}
_FLAGGED = re.compile(rb"Yes, score=(-?\d{1,9}(?:\.\d+)?)")


class Features(msgspec.Struct, array_like=True, gc=False):
    identity: bytes  # the same for every stored copy of a message
    sender: int  # a hash of the From address
    from_outside: bool
    flagged: float | None  # the score, if Baleen itself called this spam
    values: bytes  # float64, one for each of the plan's `measured` columns
    hashes: list[bytes]  # uint32, one array for each of the plan's `views`
    text: bytes  # empty unless keywords are still to be chosen


@dataclass(frozen=True)
class Plan:
    """The columns to compute, and how many keywords to choose beside them."""

    columns: tuple[str, ...]
    keywords: int = 0
    authserv_id: str | None = None

    @classmethod
    def of_groups(cls, groups: Iterable[str], keywords: int, authserv_id: str | None) -> "Plan":
        groups = list(groups)
        names = tuple(name for group in groups for name in _FIXED_COLUMNS[group])
        return cls(names, keywords if "keywords" in groups else 0, authserv_id)

    @property
    def views(self) -> list[str]:
        return [name for name in self.columns if name in VIEWS]

    @property
    def measured(self) -> list[str]:
        return [name for name in self.columns if name not in VIEWS]


def extract_all(raws: Iterable[bytes], plan: Plan) -> Iterator[Features]:
    """The features of each message, in order. Only a few batches of mail are held at a time."""
    batches = _batches(raws)
    first = list(islice(batches, 2))
    parallel = Parallel(n_jobs=-1 if len(first) > 1 else 1, return_as="generator", batch_size=1)
    for found in parallel(delayed(extract)(batch, plan) for batch in chain(first, batches)):
        yield from found


def extract(raws: list[bytes], plan: Plan) -> list[Features]:
    measured, views = columns.functions(plan.measured, {}), [VIEWS[name] for name in plan.views]
    found = []
    for raw in raws:
        message = parse(raw)
        analysis = Analysis(message, plan.authserv_id)
        features = Features(
            identity=_identity(message),
            sender=_sender_hash(analysis.sender),
            from_outside=message.route.from_outside,
            flagged=flagged_score(message),
            values=np.array([column(analysis) for column in measured], np.float64).tobytes(),
            hashes=[view(analysis).tobytes() for view in views],
            text=analysis.counted.text if plan.keywords else b"",
        )
        found.append(features)
    return found


def _batches(raws: Iterable[bytes]) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    size = 0
    for raw in raws:
        batch.append(raw)
        size += len(raw)
        if len(batch) >= BATCH_MESSAGES or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _sender_hash(address: str) -> int:
    return int.from_bytes(hashlib.sha256(address.encode()).digest()[:7]) if address else 0


def _identity(message: Message) -> bytes:
    fields = [message.headers.get(name, b"") for name in (b"from", b"message-id", b"date")]
    words = (message.subject + "\n" + message.text).encode(errors="replace")
    files = [b"%d" % len(part.body) for part in message.parts if not part.is_text]
    return hashlib.sha256(b"\0".join([*fields, words, *files])).digest()[:16]


def flagged_score(message: Message) -> float | None:
    """The score in a stored message's header, if Baleen itself called it spam."""
    fields = message.fields
    # In observe mode Baleen files nothing, and X-Spam-Status is another filter's.
    if value_of(ID, fields) is None or value_of(OBSERVED_STATUS, fields) is not None:
        return None
    flagged = _FLAGGED.match(value_of(STATUS, fields) or b"")
    return float(flagged[1]) if flagged else None
