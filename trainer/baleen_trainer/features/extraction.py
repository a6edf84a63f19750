"""What training keeps of each message, computed on every core.

Worker processes import this module, so it stays clear of scikit-learn.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from baleen_core import columns
from baleen_core.columns import GROUPS, VIEWS
from baleen_core.columns.analysis import Analysis
from baleen_core.columns.group import View
from baleen_core.columns.hashing import distinct
from baleen_core.memory.traits import Traits, digest, traits_of
from baleen_core.message import Message, parse
from baleen_core.model.manifest import SPAM_SCORE
from baleen_core.model.score import BY_HISTORY, BY_MODEL
from baleen_core.verdict_fields import ID, OBSERVED_STATUS, SPAM, STATUS, value_of
from baleen_trainer.features.processes import map_batches
from baleen_trainer.sources.mail import Mail, batches, skipping

_STATUS = re.compile(
    rb"(Yes|No), score=(-?\d{1,9}(?:\.\d+)?)(?:\s+required=\S+\s+reason=([a-z-]+))?"
)


class Verdict(NamedTuple):
    """Baleen's verdict, as the header of a stored message shows it."""

    spam: bool
    score: float
    overruled: bool = False  # by a list, a rule or a ruling of memory's, which set the score


class Features(msgspec.Struct, array_like=True, gc=False):
    """What training keeps of one message, in place of the message itself."""

    identity: bytes  # the same for every stored copy of a message
    traits: Traits
    list_or_domain: bytes  # a digest of its mailing list, or else of its sender's own domain
    from_outside: bool
    verdict: Verdict | None  # Baleen's own, where that decided the folder
    observed: bool  # Baleen saw it, but left the filing to others
    values: bytes  # float64, one for each of the plan's `measured` columns
    hashes: list[Sequence[bytes]]  # uint32, for each of the plan's `tables` and each reading
    text: bytes  # empty unless keywords are still to be chosen
    author_and_date: int  # a digest of its From and Date, or 0 if it has no Date
    enclosed: "Features | None" = None  # of an attached message that is judged apart
    # Training learns from a message with its documents opened. These are without them.
    unopened: "Features | None" = None
    without_note: "Features | None" = None  # with the documents in place of the text
    is_bare_note: bool = False


NESTED = ("enclosed", "unopened", "without_note")  # the fields that hold further features


@dataclass(frozen=True)
class Plan:
    """The columns to compute, and how many keywords to choose beside them."""

    columns: tuple[str, ...]
    keywords: int = 0

    @classmethod
    def of_groups(cls, groups: Iterable[str], keywords: int) -> "Plan":
        groups = list(groups)
        names = tuple(name for group in groups for name in GROUPS[group].names)
        return cls(names, keywords if "keywords" in groups else 0)

    def with_columns(self, names: Iterable[str]) -> "Plan":
        return Plan(tuple(dict.fromkeys((*self.columns, *names))), self.keywords)

    @property
    def views(self) -> list[str]:
        """The evidence columns, whose weights are still to be learned from hashes."""
        return [name for name in self.columns if name in VIEWS]

    @property
    def measured(self) -> list[str]:
        """The columns that are computed from a message alone: all but the evidence."""
        return [name for name in self.columns if name not in VIEWS]

    @property
    def tables(self) -> list[list[str]]:
        """The views, grouped so that those which read the same hashes stand together."""
        shared: dict[object, list[str]] = {}
        for name in self.views:
            shared.setdefault(VIEWS[name].hashes, []).append(name)
        return list(shared.values())

    def place_of(self, view: str) -> int:
        """Where a view's hashes are in `Features.hashes`."""
        return next(place for place, shared in enumerate(self.tables) if view in shared)


def first_of_table(view: str) -> str:
    """Return the first view that reads the same hashes as this one, which names them."""
    return next(shared[0] for shared in Plan(tuple(VIEWS)).tables if view in shared)


def extract_all(mails: Iterable[Mail], plan: Plan) -> Iterator[Features | str]:
    """Each message's features, or why it has none. Only a few batches are held at a time."""
    fatal = "the process that read it died, perhaps for lack of memory"
    return map_batches(extract, batches(mails), plan, fatal=fatal)


def extract(mails: list[Mail], plan: Plan) -> list[Features | str]:
    """Return each message's features, or the reason why it couldn't be read."""
    extractor = _Extractor(plan)
    found: list[Features | str] = []
    for mail in mails:
        with skipping(mail, lambda _, reason: found.append(reason)):
            found.append(extractor.features(mail))
    return found


class _Extractor:
    """Computes the features of one plan, whose columns it looks up only once."""

    def __init__(self, plan: Plan) -> None:
        self._columns = columns.functions(plan.measured, {})
        self._views = [VIEWS[names[0]] for names in plan.tables]
        self._keeps_text = bool(plan.keywords)

    def features(self, mail: Mail) -> Features:
        message = parse(mail.raw)
        whole = Analysis(message, mail.facts)
        own, enclosed = whole.judged()
        border = whole.identity.border
        list_id = message.headers.get(b"list-id", b"") if whole.identity.list_owner else b""
        opened = own.with_documents()
        traits = traits_of(whole, stored=mail.facts is None)
        features = Features(
            identity=_identity(message),
            traits=traits,
            list_or_domain=digest(list_id) or (traits.owner if traits.own_domain else b""),
            from_outside=bool(border.client) and not border.authenticated,
            verdict=own_verdict(message),
            observed=value_of(OBSERVED_STATUS, message.fields) is not None,
            author_and_date=_author_and_date(message),
            is_bare_note=bool(opened) and own.is_bare_note,
            **self._measure(opened or own),
        )
        others = {"enclosed": enclosed}
        if opened:
            others |= {"unopened": own, "without_note": own.without_note()}
        nested = {
            name: replace(features, **self._measure(one)) for name, one in others.items() if one
        }
        return replace(features, **nested)

    def _measure(self, analysis: Analysis) -> dict[str, Any]:
        values = np.array([column(analysis) for column in self._columns], np.float64)
        return {
            "values": values.tobytes(),
            "hashes": [_hashes(view, analysis) for view in self._views],
            "text": analysis.counted.text if self._keeps_text else b"",
        }


def _hashes(view: View, analysis: Analysis) -> list[bytes]:
    readings = view.hashes(analysis)
    return readings if view.ordered else list(map(sorted_set, readings))


def _author_and_date(message: Message) -> int:
    author, date = (b"".join(message.headers.get(n, b"").split()) for n in (b"from", b"date"))
    return int.from_bytes(digest(author + date)) if date else 0


def sorted_set(hashes: bytes) -> bytes:
    """Each hash once, in rising order, which is quicker to learn from and hides the text."""
    return np.sort(np.frombuffer(distinct(hashes), np.uint32)).tobytes()


def _identity(message: Message) -> bytes:
    """Return a digest that all stored copies of a message share, whatever delivery added."""
    fields = [message.headers.get(name, b"") for name in (b"from", b"message-id", b"date")]
    words = (message.subject + "\n" + message.text).encode(errors="replace")
    files = [bytes(part.body[:1024]) for part in message.parts if not part.is_text]
    return hashlib.sha256(b"\0".join([*fields, words, *files])).digest()[:16]


def own_verdict(message: Message) -> Verdict | None:
    """The verdict in a stored message's header, if Baleen itself gave it."""
    fields = message.fields
    # In observe mode Baleen files nothing, and X-Spam-Status is another filter's.
    if value_of(ID, fields) is None or value_of(OBSERVED_STATUS, fields) is not None:
        return None
    status = _STATUS.match(value_of(STATUS, fields) or b"")
    if value_of(SPAM, fields) == b"Yes" and not (status and status[3]):
        # Amavis has replaced the status. A rule or one user's report may have junked the message.
        return Verdict(True, SPAM_SCORE, overruled=True)
    if status is None:
        return None
    reason = status[3].decode() if status[3] else BY_MODEL
    return Verdict(status[1] == b"Yes", float(status[2]), reason not in (BY_MODEL, BY_HISTORY))
