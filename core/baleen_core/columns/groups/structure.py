"""Columns of the IFFO paper's four kinds: header, body, link and attachment."""

import re
from collections.abc import Callable
from functools import partial

from baleen_core.columns.analysis import MAX_CHARACTERS, Analysis
from baleen_core.columns.group import Group
from baleen_core.message import header, text_of
from baleen_core.message.links import MAX_LINKS, host_of
from baleen_core.sender.domains import owner_of

_IP_HOST = re.compile(r"[\d.]+|0x[0-9a-fx.]+|\[.*")
_SHOWN_HOST = re.compile(r"\s*(?:https?://|www\.)([\w.-]+)")
_MIXED_SCRIPTS = re.compile("[\u0370-\u052f](?:(?<=[A-Za-z].)|(?=[A-Za-z]))")
_INVISIBLE_IN_WORD = re.compile("[\u200b-\u200d\u2060\ufeff](?<=[A-Za-z].)(?=[A-Za-z])")
_USUAL_DATE = re.compile(
    rb"(?:\w{3}, +)?\d\d? \w{3} \d{4} \d\d:\d\d(?::\d\d)? (?:[+-](?:0\d|1[0-4])(?:00|30|45)|[A-Z])"
)
_ATTACHMENT_KINDS = {
    "executable": ("exe", "scr", "com", "pif", "bat", "cmd", "js", "vbs", "jar", "lnk", "msi"),
    "archive": ("zip", "rar", "7z", "gz", "iso", "img", "cab", "ace"),
    "office": ("doc", "docx", "docm", "xls", "xlsx", "xlsm", "ppt", "pptx", "rtf", "odt"),
    "pdf": ("pdf",),
    "html": ("html", "htm", "shtml", "svg"),
}


def _addresses(analysis: Analysis, name: bytes) -> list[str]:
    return header.addresses(analysis.message.headers.get(name, b""))


def _has(name: bytes, analysis: Analysis) -> float:
    return name in analysis.message.headers


def _differs_from_sender(name: bytes, analysis: Analysis) -> float:
    found = _addresses(analysis, name)
    return bool(found) and owner_of(found[0]) != owner_of(analysis.identity.only_address)


def _subject_capitals(analysis: Analysis) -> float:
    subject = analysis.message.subject
    return sum(map(str.isupper, subject)) / max(len(subject), 1)


def _odd_date(analysis: Analysis) -> float:
    date = analysis.message.headers.get(b"date")
    return date is not None and not _USUAL_DATE.match(date)


def _elements(selector: str, analysis: Analysis) -> float:
    return sum(len(page.document.select(selector)) for page in analysis.message.pages)


def _html_share(analysis: Analysis) -> float:
    """How much of the HTML is markup rather than text."""
    message = analysis.message
    return max(0.0, 1 - len(message.text) / len(message.html)) if message.html else 0.0


def _hidden_share(analysis: Analysis) -> float:
    hidden = sum(len(text) for page in analysis.message.pages for text in page.hidden)
    return hidden / (hidden + len(analysis.text))


def _plain_disagrees(analysis: Analysis) -> float:
    """The share of the plain alternative's words that the HTML doesn't show."""
    plain = next((part for part in analysis.message.parts if not part.shown), None)
    if plain is None:
        return 0.0
    words = set(filter(str.isalpha, text_of(plain, MAX_CHARACTERS).split()))
    return len(words.difference(analysis.text.split())) / max(len(words), 1)


def _disguises(pattern: re.Pattern[str], analysis: Analysis) -> float:
    return 0 if analysis.text.isascii() else len(pattern.findall(analysis.text))


def _misleading_links(analysis: Analysis) -> float:
    """Links whose text names one site while they lead to another."""
    anchors = [a for page in analysis.message.pages for a in page.document.select("a[href]")]
    count = 0
    for anchor in anchors[:MAX_LINKS]:
        if not anchor.select_one("a") and (shown := _SHOWN_HOST.match(anchor.text[:200].lower())):
            count += owner_of(shown[1]) != owner_of(host_of(anchor.attr("href") or ""))
    return count


def _foreign_links(analysis: Analysis) -> float:
    own, hosts = owner_of(analysis.identity.only_address), set(analysis.hosts)
    return sum(owner_of(host) != own for host in hosts) / max(len(hosts), 1)


def _attachments(extensions: tuple[str, ...], analysis: Analysis) -> float:
    names = [part.file_name.lower() for part in analysis.message.parts if part.file_name]
    return sum(name.rpartition(".")[2] in extensions for name in names)


def _passed(method: str, analysis: Analysis) -> float:
    return method in analysis.identity.proofs


_COLUMNS: dict[str, Callable[[Analysis], float]] = {
    # Header
    "reply_to_differs": partial(_differs_from_sender, b"reply-to"),
    "message_id_differs": partial(_differs_from_sender, b"message-id"),
    "recipients": lambda a: sum(a.message.headers.get(n, b"").count(b"@") for n in (b"to", b"cc")),
    "sent_to_self": lambda a: a.identity.only_address in _addresses(a, b"to"),
    "list_id": partial(_has, b"list-id"),
    "list_unsubscribe": partial(_has, b"list-unsubscribe"),
    "in_reply_to": partial(_has, b"in-reply-to"),
    "odd_date": _odd_date,
    "subject_capitals": _subject_capitals,
    "spf_pass": partial(_passed, "spf"),
    "dkim_pass": partial(_passed, "dkim"),
    "dmarc_pass": partial(_passed, "dmarc"),
    # Body
    "parts": lambda a: len(a.message.parts),
    "html_only": lambda a: bool(a.message.html) and all(p.shown for p in a.message.parts),
    "html_share": _html_share,
    "hidden_share": _hidden_share,
    "plain_disagrees": _plain_disagrees,
    "base64_text": lambda a: any(p.is_text and p.encoding == b"base64" for p in a.message.parts),
    "quoted_lines": lambda a: a.text.count("\n>") / a.text.count("\n"),
    "mixed_scripts": partial(_disguises, _MIXED_SCRIPTS),
    "invisible_in_words": partial(_disguises, _INVISIBLE_IN_WORD),
    "images": partial(_elements, "img"),
    "forms": partial(_elements, "form"),
    "scripts": partial(_elements, "script,iframe,object,embed"),
    # Link
    "links": lambda a: len(a.links),
    "link_hosts": lambda a: len(set(a.hosts)),
    "ip_hosts": lambda a: sum(bool(_IP_HOST.fullmatch(host)) for host in set(a.hosts)),
    "punycode_hosts": lambda a: sum("xn--" in host for host in set(a.hosts)),
    "misleading_links": _misleading_links,
    "foreign_links": _foreign_links,
    # Attachment
    "attachments": lambda a: sum(bool(part.file_name) for part in a.message.parts),
    "image_parts": lambda a: sum(p.media_type.startswith(b"image/") for p in a.message.parts),
    **{f"{kind}_files": partial(_attachments, ends) for kind, ends in _ATTACHMENT_KINDS.items()},
}
_MICROSECONDS = {
    "plain_disagrees": 75,
    "scripts": 21,
    "misleading_links": 17,
    "invisible_in_words": 8,
    "mixed_scripts": 8,
}
_DILUTED = ("quoted_lines", "html_share", "links", "link_hosts", "foreign_links")
_TRICKS = """parts hidden_share plain_disagrees base64_text mixed_scripts invisible_in_words
misleading_links attachments html_files list_id list_unsubscribe in_reply_to""".split()

GROUP = Group(
    name="structure",
    place=30,
    columns={f"structure:{name}": column for name, column in _COLUMNS.items()},
    microseconds={f"structure:{name}": time for name, time in _MICROSECONDS.items()},
    undiluted=[f"structure:{name}" for name in _COLUMNS if name not in _DILUTED],
    accusing=[f"structure:{name}" for name in _TRICKS],
)
