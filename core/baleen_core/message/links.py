"""Links in text, and the host that a click on a link reaches, by the WHATWG URL Standard."""

import re

from ada_url import URL

MAX_LINKS = 500

_WRITTEN = re.compile(r"https?://[^\s<>\"']++")
_BARE = re.compile(r"www\.(?<![\w/.@-]www\.)\w[^\s<>\"']*+")
# A browser would look for these beside the page, but a message has no place, so clients guess.
_STARTS_WITH_HOST = re.compile(r"\s*+www\.|\s*+[\w-]++\.[\w.-]++/")
# The standard leaves these hosts as they are but for their case, and its parser is slow to call.
_PLAIN = re.compile(
    r"https?://(?![\w.-]{0,120}[xX][nN]--|(?i:nowhere\.invalid))"
    r"([A-Za-z0-9-][A-Za-z0-9.-]{0,99}\.[A-Za-z]{1,20})(?:[/?#][!-~]*+)?\Z"
)
_NOWHERE = "https://nowhere.invalid/"


def written_in(text: str) -> list[str]:
    """The addresses that a mail client would make into links."""
    text = text.lower()
    return _WRITTEN.findall(text) + _BARE.findall(text)


def host_of(link: str) -> str:
    """In lower case and in its xn-- form, or "" if the link leads to no web site."""
    if plain := _PLAIN.match(link):
        return plain[1].lower()
    try:
        url = URL("//" + link.strip() if _STARTS_WITH_HOST.match(link) else link, _NOWHERE)
    except ValueError:
        return ""
    host: str = url.hostname.rstrip(".")
    return host if url.protocol in ("http:", "https:") and host != "nowhere.invalid" else ""
