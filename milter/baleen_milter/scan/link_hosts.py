"""The host of every link in a message, for `block.links` and the DNS lists.

The columns stop at a few hundred links, which a sender could put in front of the one that matters.
"""

import re

import turbohtml

from baleen_core.lazy import lazy
from baleen_core.message import Message, links, text_of

MAX_ODD_LINKS = 4000  # Different hosts that only the full URL parser can read.
MAX_UNSHOWN_BYTES = 256 << 10

_AUTHORITY = re.compile(r"(?:https?:/*+|(?=www\.))([^/?#\\]++)")
_PLAIN_HOST = re.compile(r"((?:[a-z0-9_-]++\.)+[a-z]++)[.,;!)\]]*+(?::\d{1,5})?")
# In prose, a mail client ends a link at a quotation mark, a star, or Chinese or Japanese text.
_LEADING_HOST = re.compile(r"((?:[a-z0-9_-]++\.)+[a-z]++)(?:[^\w@%:.-]|[\u2e80-\uffff])[^@]*+")
_TARGET = re.compile(
    r"""(?:href|action|; ?url)\s*+=\s*+(?:"([^"]*+)|'([^']*+)|([^\s">]++))""", re.IGNORECASE
)


class Links:
    """A message's links, read only if something asks."""

    def __init__(self, message: Message) -> None:
        self._message = message

    @lazy
    def hosts(self) -> list[str]:
        return _hosts(self._message)


def _hosts(message: Message) -> list[str]:
    """The links' hosts, each once, in order.

    Plain hosts are read here, since the parser takes ten times as long.
    """
    hosts: dict[str, None] = {}
    odd: dict[str, str] = {}
    for link in dict.fromkeys(_links(message)):
        authority = _AUTHORITY.match(link)
        if authority and (plain := _PLAIN_HOST.fullmatch(authority[1])):
            hosts[plain[1]] = None
        elif not link.startswith(("#", "mailto:")):
            odd[authority[1] if authority else link] = link
            if authority and (leading := _LEADING_HOST.fullmatch(authority[1])):
                hosts[leading[1]] = None
    rest = list(odd.values())
    if len(rest) > MAX_ODD_LINKS:
        message.limits.add("links")
        del rest[MAX_ODD_LINKS // 2 : -MAX_ODD_LINKS // 2]
    return list(hosts | dict.fromkeys(filter(None, map(links.host_of, rest))))


def _links(message: Message) -> list[str]:
    found = [link for page in message.pages for link in page.links]
    # The pages lack forms, redirections, Outlook's buttons, and what lies past a limit.
    targets = dict.fromkeys(map("".join, _TARGET.findall(message.html)))
    found += [turbohtml.unescape(link) if "&" in link else link for link in targets]
    unshown = [part for part in message.parts if not part.shown]
    texts = [message.subject, message.text]
    texts += [text_of(part, MAX_UNSHOWN_BYTES // len(unshown)) for part in unshown]
    texts += [text for page in message.pages for text in page.hidden]
    return found + links.written_in("\n".join(texts))
