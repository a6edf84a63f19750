"""Whether the sender's names agree, and whether they are proven.

Spam copies the words of wanted mail, and signs itself. What it can't copy is one name throughout:
in From, on the signature, on the server and in the links. Each fact here has a reason to point one
way on any site. Stored models weigh two sums of them, and new ones each fact by itself.
"""

import re
from collections.abc import Callable, Mapping
from typing import TypeVar

from baleen_core.columns.analysis import Analysis
from baleen_core.columns.group import Column, Group
from baleen_core.message.route import is_public
from baleen_core.sender import providers
from baleen_core.sender.domains import owner_of

T = TypeVar("T")
Fact = Callable[[Analysis], bool]

TEXT_CHARACTERS = 3_000

_WORD = re.compile(r"[a-z0-9]{3,}")
_DOMAIN_IN_NAME = re.compile(r"@([a-z0-9.-]{4,100})")
_UNSPEAKABLE = re.compile("[bcdfghjklmnpqrstvwxz]{6}")
_MADE_UP = re.compile(_UNSPEAKABLE.pattern + r"|\d[a-z]{1,4}\d{1,4}[a-z]|\d{5}")
_NUMBERED = re.compile(r"\d{1,3}[.-]\d{1,3}[.-]\d{1,3}")
# Mathematical, enclosed and full-width letters; and marks or other scripts inside a Latin word.
_STYLED = re.compile(
    "[\U0001d400-\U0001d7ff\U0001f130-\U0001f189\u24b6-\u24e9]"
    "|[A-Za-z][\u0370-\u052f\u200b-\u200d\u2060\ufeff\u0332-\u0338]|[\u0370-\u052f][A-Za-z]"
)


def _backed(a: Analysis) -> bool:
    """Whether the message is signed, proven, or from a server of the author's domain."""
    identity = a.identity
    return bool(identity.signers or identity.client == identity.author or identity.proofs)


def _answerable(a: Analysis) -> bool:
    """Whether somebody stands behind From's own domain. A forger's names agree too."""
    return _backed(a) and a.identity.has_own_domain


def _label(owner: str) -> str:
    return owner.partition(".")[0].replace("-", "")


def _brand(a: Analysis) -> str:
    """The domain of the firm that writes.

    That is From's or, where a mailing service puts its own there, the signer's that From names.
    """
    identity = a.identity
    if not identity.signers or identity.author in identity.signers:
        return identity.author
    spelled = "".join(_WORD.findall(a.display_name)[:8])
    named = (s for s in identity.signers if len(spelled) > 3 and _label(s).startswith(spelled))
    return next(named, identity.author)


def _name_fits(a: Analysis, other: str) -> bool:
    words = _WORD.findall(a.display_name)[:8]
    if any(map(other.__contains__, words)):
        return True
    return len(other) > 1 and (other in "".join(words) or other == "".join([w[0] for w in words]))


def _name_fits_nothing(a: Analysis) -> bool:
    return bool(_WORD.search(a.display_name)) and not _name_fits(a, a.identity.address)


def _named_in_text(a: Analysis) -> bool:
    label, text = _label(_brand(a)).encode(), a.folded[0]
    text = text[:TEXT_CHARACTERS] + text[-TEXT_CHARACTERS:]
    return len(label) > 2 and label in text.translate(None, b" -'.&\n")


def is_under_own_name(a: Analysis) -> bool:
    """Whether From's name and the text both name From's domain, as a copy by another can't."""
    return a.identity.has_own_domain and _name_fits(a, _label(_brand(a))) and _named_in_text(a)


def _name_shows_another(a: Analysis) -> bool:
    shown = _DOMAIN_IN_NAME.search(a.display_name)
    return bool(shown and owner_of(shown[1]) != a.identity.author and not a.identity.list_owner)


def _replies_go_to_a_mailbox(a: Analysis) -> bool:
    """Whether replies go to another address, at a free provider, as a scam wants.

    So do those to a small shop's receipt, but that has links, and a service sends it.
    """
    if a.identity.owner_in(b"reply-to") not in providers.MAILBOXES or a.identity.list_owner:
        return False
    from_a_service = (
        a.identity.client == a.identity.author and a.identity.author in a.identity.signers
    )
    if a.link_hosts and from_a_service and a.identity.has_own_domain:
        return False
    return a.identity.address.encode(errors="replace") not in a.message.headers[b"reply-to"].lower()


def _replies_go_elsewhere(a: Analysis) -> bool:
    return a.identity.owner_in(b"reply-to") not in ("", a.identity.author, a.identity.list_owner)


def _unusual_ending(a: Analysis) -> bool:
    ending = a.identity.domain.rpartition(".")[2]
    return ending in providers.CHEAP_ENDINGS or (
        len(ending) > 2 and ending not in providers.ENDINGS
    )


def _styled(a: Analysis) -> bool:
    text = a.message.subject[:200] + " " + a.written_name
    return not text.isascii() and bool(_STYLED.search(text))


def _nameless_client(a: Analysis) -> bool:
    name = a.identity.border.client_name
    return bool(a.identity.border.client and not a.identity.border.name_unstated) and (
        not name or bool(_NUMBERED.search(name) and not a.identity.signers)
    )


def _links_to(hosts: tuple[str, ...]) -> Fact:
    return lambda a: any(f".{host}".endswith(hosts) for host in a.link_hosts)


# Each of these is hard for a spammer, or costs a domain that can be traced and blocked.
_AGREEING: dict[str, Fact] = {
    "author_signed": lambda a: a.identity.author in a.identity.signers,
    "client_agrees": lambda a: a.identity.client == a.identity.author != "",
    "second_signer": lambda a: (
        a.identity.author in a.identity.signers and len(a.identity.signers) > 1
    ),
    "link_agrees": lambda a: _answerable(a) and _brand(a) in a.link_owners,
    "name_agrees": lambda a: _answerable(a) and _name_fits(a, _label(_brand(a))),
    "named_in_text": lambda a: _answerable(a) and _named_in_text(a),
    "one_click": lambda a: (
        b"list-unsubscribe-post" in a.message.headers and a.identity.author in a.identity.signers
    ),
}
# Each of these saves a spammer money, or misleads a reader.
_ODD: dict[str, Fact] = {
    "others_signed": lambda a: (
        bool(a.identity.signers)
        and {_brand(a), a.identity.list_owner}.isdisjoint(a.identity.signers)
    ),
    "tenant": lambda a: a.identity.is_tenant,
    "unusual_ending": _unusual_ending,
    "made_up_domain": lambda a: bool(
        _MADE_UP.search(a.identity.author) or _UNSPEAKABLE.search(a.identity.domain)
    ),
    "made_up_user": lambda a: bool(
        _MADE_UP.search(a.identity.address.partition("@")[0].partition("+")[0][:64])
    ),
    "name_fits_nothing": _name_fits_nothing,
    "name_shows_another": _name_shows_another,
    "replies_go_elsewhere": _replies_go_elsewhere,
    "replies_go_to_a_mailbox": _replies_go_to_a_mailbox,
    "styled_letters": _styled,
    "no_recipient": lambda a: (
        bool(a.identity.address) and b"@" not in a.message.headers.get(b"to", b"")
    ),
    "nameless_client": _nameless_client,
    "links_all_foreign": lambda a: (
        bool(a.link_owners)
        and a.link_owners.isdisjoint({a.identity.author, *a.identity.backed})
        and not a.identity.list_owner
    ),
    "free_hosting": _links_to(providers.HOSTING),
    "link_to_a_number": lambda a: any(h[-1].isdigit() and is_public(h) for h in a.link_hosts),
    "shortener": _links_to(providers.SHORTENERS),
    "list_unbacked": lambda a: (
        b"list-id" in a.message.headers
        and not a.identity.list_owner
        and a.identity.author not in a.identity.signers
    ),
}
# Honest senders often have these too, so they count half.
_COMMON = """others_signed name_fits_nothing replies_go_elsewhere nameless_client
links_all_foreign""".split()
_NEUTRAL: dict[str, Fact] = {
    "list_backed": lambda a: bool(a.identity.list_owner),  # A list passes spam on too.
    "return_path_agrees": lambda a: a.identity.return_path == a.identity.author != "",
    "free_mailbox": lambda a: a.identity.author in providers.MAILBOXES,
}


def _forged(a: Analysis) -> bool:
    """Whether it fails its domain's enforced policy, or claims the site's domain unproven."""
    identity = a.identity
    if identity.proof in ("proven", "unchecked") or identity.is_from_inside or identity.is_excused:
        return False
    return identity.breaks_policy or (identity.is_ours and identity.has_own_domain)


def _spf_failed(a: Analysis) -> bool:
    """Whether SPF failed. Lists and forwarders break it, so signed and list mail are excused."""
    failed = any(c.method == "spf" and c.result in ("fail", "softfail") for c in a.facts.checks)
    return failed and not (a.identity.signers or a.identity.is_excused or _forged(a))


def _listed(kind: str) -> Fact:
    return lambda a: kind in a.facts.listings


# What only the daemon can know, with the points that each adds until a site's mail can teach them.
_LIVE: dict[str, tuple[Fact, float]] = {
    "forged": (_forged, 2.0),
    "spf_failed": (_spf_failed, 1.0),
    "client_listed": (_listed("client"), 4.0),
    "client_in_user_range": (_listed("range"), 2.0),
    "client_trusted": (_listed("trusted"), -1.0),
    "link_listed": (_listed("link"), 4.0),
    "link_abused": (_listed("abused"), 1.0),
}


def _sum(column: str, facts: dict[str, Fact], needed: Fact | None = None) -> Column:
    """Make the column that adds up these facts. None of them can hold without `needed`."""
    weighed = [(f"sender:{n}", fact, 0.5 if n in _COMMON else 1.0) for n, fact in facts.items()]

    def total(a: Analysis) -> float:
        if needed and not needed(a):
            return 0
        held = a.behind[column] = {name: weight for name, fact, weight in weighed if fact(a)}
        return sum(held.values())

    return total


def _named(columns: Mapping[str, T]) -> dict[str, T]:
    return {f"sender:{name}": value for name, value in columns.items()}


SUMS = {
    "sender:agreement": _sum("sender:agreement", _AGREEING, _backed),
    "sender:oddity": _sum("sender:oddity", _ODD),
}


def plainness(agreement: float, oddity: float) -> float:
    """How far the names that agree make up for what is odd, from 0 to 1."""
    return min(max(1 + agreement - oddity, 0.0), 1.0)


_COLUMNS: dict[str, Column] = _named(_AGREEING | _ODD | _NEUTRAL) | SUMS
_COLUMNS |= _named({name: fact for name, (fact, _) in _LIVE.items()})

GROUP = Group(
    name="sender",
    place=40,
    columns=_COLUMNS,
    unsearched=SUMS,
    undiluted=_COLUMNS,
    accusing=[*_named(_ODD), "sender:oddity"],
    excusing=[*_named(_AGREEING), "sender:agreement", "sender:list_backed"],
    priors=_named({name: points for name, (_, points) in _LIVE.items()}),
)
