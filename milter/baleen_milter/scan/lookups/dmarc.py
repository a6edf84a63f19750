"""DMARC (RFC 7489): whether SPF or DKIM passed for the From domain, and what that domain asks."""

import re
from collections.abc import Iterable

from baleen_core.sender.domains import owner_of
from baleen_core.sender.facts import UNKNOWN, Check
from baleen_milter.scan.lookups.resolver import Records

_RECORD = re.compile(rb"\s*v\s*=\s*DMARC1\s*(?:;|\Z)", re.IGNORECASE)
_MILDER = {"reject": "quarantine", "quarantine": "none", "none": "none"}
_STRICTNESS = {"spf": "aspf", "dkim": "adkim"}


def record_names(author: str) -> list[str]:
    """Where the policy for this domain may be, the nearest first."""
    names = dict.fromkeys((author, owner_of(author))) if "." in author else ()
    return [f"_dmarc.{name}" for name in names]


def check(author: str, answers: Iterable[Records | None], checks: list[Check]) -> tuple[Check, str]:
    """The result and the policy, from the answers for `record_names` and the other checks."""
    for inherited, records in enumerate(answers):
        if records is None:
            return Check("dmarc", author, UNKNOWN), ""
        found = [record for record in records if _RECORD.match(record)]
        if len(found) > 1:
            return Check("dmarc", author, "permerror"), ""
        if found:
            pairs = (tag.partition("=") for tag in found[0].decode("latin-1").lower().split(";"))
            tags = {name.strip(): value.strip() for name, _, value in pairs}
            return Check("dmarc", author, _result(author, tags, checks)), _policy(tags, inherited)
    return Check("dmarc", author, "none"), ""


def _result(author: str, tags: dict[str, str], checks: list[Check]) -> str:
    results = {
        result
        for method, domain, result in checks
        if domain == author
        or (tags.get(_STRICTNESS[method]) != "s" and owner_of(domain) == owner_of(author))
    }
    return next((result for result in ("pass", UNKNOWN) if result in results), "fail")


def _policy(tags: dict[str, str], inherited: int) -> str:
    policy = tags.get("sp" if inherited and "sp" in tags else "p", "")
    if policy not in _MILDER:
        return "none"
    # A domain that is still trying its policy out enforces only the next milder one.
    on_trial = tags.get("t") == "y" or re.fullmatch(r"0*\d?\d", tags.get("pct", "")[:9])
    return _MILDER[policy] if on_trial else policy
