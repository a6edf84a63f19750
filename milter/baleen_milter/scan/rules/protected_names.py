"""`protected_names`: a listed person's name, or a look-alike, on an address that isn't theirs."""

import re
from collections.abc import Iterable, Iterator

from baleen_core.message import Message, header
from baleen_core.message.encodings import unreversed
from baleen_core.message.folding import fold
from baleen_core.sender.authentication import proofs
from baleen_core.sender.facts import UNKNOWN, Facts, at_border
from baleen_core.settings import split_person
from baleen_milter.scan.lists import Networks, names_for, spellings
from baleen_milter.scan.rules.mailing_lists import is_from_list
from baleen_milter.scan.rules.own_domains import OwnDomains

MAX_NAME = 300
MAX_FROM_FIELDS = 3
TITLES = frozenset(
    """mr mrs ms miss dr prof sir jr sr phd md ceo cfo coo cto vp vice president managing director
    chief executive financial operating officer general manager owner founder chairman""".split()
)

_ADDRESS = re.compile(r"<[^<>]*+>|(?<![^\s\"(])[^\s\"(@]++@[^\s\")]++")
_ASIDES = re.compile(r"[()\[\]/:;@]|\s[|\u2013\u2014-]++\s")
_WORD = re.compile(r"[^\W_]++")
_STROKES = (str.maketrans("I1|035", "llloes"), str.maketrans("1!|035", "iiioes"))


class ProtectedNames:
    def __init__(self, entries: Iterable[str], own_domains: OwnDomains, internal: Networks) -> None:
        self._internal = internal
        self._own_domains = own_domains
        self._addresses: dict[str, frozenset[str]] = {}
        for name, address in map(split_person, entries):
            for key in _keys(name):
                self._addresses[key] = self._addresses.get(key, frozenset()) | spellings([address])

    def is_misused(self, message: Message, facts: Facts) -> bool:
        values = [value for name, value in message.fields if name == b"from"][:MAX_FROM_FIELDS]
        for value in values:
            theirs = [self._addresses[key] for key in _shown_keys(value) if key in self._addresses]
            addresses = header.addresses(value) or header.shown_addresses(value) or [""]
            if theirs and not all(
                any(not known.isdisjoint(names_for(address)) for known in theirs)
                for address in addresses
            ):
                return not (self._is_from_the_site(message, facts) or is_from_list(message, facts))
        return False

    def _is_from_the_site(self, message: Message, facts: Facts) -> bool:
        """Its help desk and its calendar write in people's names, and so does a namesake."""
        if facts.authenticated:
            return True
        if not self._own_domains.holds(message.sender, facts.recipients):
            return False
        if not facts.checks or any(check.result == UNKNOWN for check in facts.checks):
            return True
        client = at_border(facts, message).client
        return not client or client in self._internal or bool(proofs(message, facts))


def _shown_keys(value: bytes) -> Iterator[str]:
    """For the display name and each piece of it, such as both of "Ann Lee (Sales)"."""
    shown = " ".join(_ADDRESS.sub(" ", unreversed(header.decode(value))).split())[:MAX_NAME]
    if "via" in _WORD.findall(shown.lower()):  # It says itself that a service sent it.
        return
    pieces = _ASIDES.split(shown)
    for piece in {shown, *pieces, *(piece.rpartition(",")[0] for piece in pieces)}:
        for spelling in {piece, *(piece.translate(strokes) for strokes in _STROKES)}:
            yield from _keys(spelling)


def _keys(name: str) -> set[str]:
    """What stays of a name in any order, spacing and look-alike letters."""
    words = [word for word in _WORD.findall(fold(name).decode()) if word not in TITLES]
    # A middle initial is left out, unless the name has little else.
    full = [word for word in words if len(word) > 1 or not word.isascii()]
    forms = [words, full] if len(full) > 1 else [words]
    keys = {"".join(order) for form in forms for order in (form, sorted(form))}
    return {key.replace("rn", "m").replace("vv", "w") for key in keys if key}
