"""Reading what the site's own verifier found, from Authentication-Results (RFC 8601).

A verifier copies text from the sender into comments and quoted strings, so those are never
read as results, and a field that doesn't parse yields nothing. Whether a field really came
from the verifier can't be seen here: the daemon's gate settles that before it calls us.
"""

import re
from collections.abc import Iterable, Iterator

from baleen_core.domains import domain_of, owner_of
from baleen_core.facts import Facts
from baleen_core.message import Message

FIELD = "authentication-results"
MAX_FIELD_BYTES = 8192

# The properties that name the authenticated domain, by method, best first.
IDENTITIES = {
    "spf": ("smtp.mailfrom",),
    "dkim": ("header.d", "header.i"),
    "dmarc": ("header.from",),
}

_OUTSIDE_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"|[^"();]+|.', re.DOTALL)
_INSIDE_COMMENT = re.compile(r"\\.|[^()\\]+|.", re.DOTALL)


def passes(results: Iterable[bytes], authserv_id: str) -> tuple[tuple[str, str], ...]:
    """Each method that passed, with its domain, in those of these fields that bear our name."""
    found = (passed for value in results for passed in _passed_domains(value, authserv_id))
    return tuple(dict.fromkeys(found))


def proofs(message: Message, facts: Facts) -> frozenset[str]:
    """Name the methods that passed for the domain of the message's only From address."""
    if not facts.checks or "@" not in message.sender:
        return frozenset()
    # The verifier and the reader might each take a different From, and one may lie past the limit.
    if "headers" in message.limits or sum(name == b"from" for name, _ in message.fields) > 1:
        return frozenset()
    author = domain_of(message.sender)
    passed = (check for check in facts.checks if check.result == "pass")
    return frozenset(method for method, domain, _ in passed if _aligned(method, domain, author))


def mentions(value: bytes, authserv_id: str) -> bool:
    """Tell whether any reader, however lax, might take a field to be from this verifier."""
    unquoted = value.lower().translate(None, b'\\"')
    return authserv_id.lower().encode() in unquoted or _names(_statements(value), authserv_id)


def _passed_domains(value: bytes, authserv_id: str) -> Iterator[tuple[str, str]]:
    statements = _statements(value)
    if not _names(statements, authserv_id):
        return
    for words in statements[1:]:
        pairs = [word.partition("=")[::2] for word in words]
        if not pairs or pairs[0][1] != "pass":
            continue
        method = pairs[0][0].partition("/")[0]
        properties = dict(reversed(pairs[1:]))  # The first of a repeated property stands.
        named = [properties[key] for key in IDENTITIES.get(method, ()) if key in properties]
        if named:
            yield method, named[0].rpartition("@")[2].rstrip(".")


def _names(statements: list[list[str]], authserv_id: str) -> bool:
    # OpenDKIM and OpenDMARC can append "/QUEUE-ID" to their name.
    if not statements or not statements[0]:
        return False
    return statements[0][0].partition("/")[0] == authserv_id.lower()


def _statements(value: bytes) -> list[list[str]]:
    """Split a field at its semicolons, into words without comments. Empty if it is malformed."""
    if len(value) > MAX_FIELD_BYTES:
        return []
    text = value.decode(errors="replace").lower()
    statements = [""]
    position = depth = 0
    while token := (_INSIDE_COMMENT if depth else _OUTSIDE_COMMENT).match(text, position):
        position = token.end()
        piece = token[0]
        if piece == "(":
            depth += 1
            statements[-1] += " "
        elif depth:
            depth -= piece == ")"
        elif piece in (")", '"'):
            return []
        elif piece == ";":
            statements.append("")
        elif piece.startswith('"'):
            statements[-1] += re.sub(r"[\s=]", "?", piece[1:-1])
        else:
            statements[-1] += piece
    return [] if depth else [_words(statement) for statement in statements]


def _words(statement: str) -> list[str]:
    return "=".join(part.strip() for part in statement.split("=")).split()


def _aligned(method: str, domain: str, author: str) -> bool:
    """DMARC names the author's domain itself; SPF and DKIM may name another of the same owner."""
    return domain == author or (method != "dmarc" and owner_of(domain) == owner_of(author))
