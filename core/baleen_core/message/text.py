"""The text of a message's parts, and the other ways in which a recipient may come to read it.

What is shown depends on the mail client, on scrolling, and on opening attachments. A spammer puts
harmless filler wherever we look and the recipient doesn't, so each likely reading is judged.
"""

import re
from itertools import accumulate
from typing import NamedTuple

from baleen_core.message import invitations, markup, outlook, scanning
from baleen_core.message.encodings import from_transfer_encoding, to_text, unreversed
from baleen_core.message.limits import (
    MAX_DOCUMENTS,
    MAX_PAGE_CHARACTERS,
    MAX_PDF_PAGES,
    MAX_TAGS,
    MAX_TEXT_BYTES,
)
from baleen_core.message.mime import Part
from baleen_core.message.wrappers import Unwrapper

MAX_READINGS = 8
MIN_PIECE = 250  # Fewer characters, such as a list's footer, say too little to be judged alone.
MAX_FOOTER = 2000  # characters
OUTLOOK_SHARE = 0.1  # A page that differs by less in Outlook, as by a button, is read once.
PAGE_TAGS = 20  # what starting a page costs, in tags

_NAMED_BY_EXCHANGE = re.compile(r"ATT\d{5}\.(?:txt|htm)")
_NO_LETTERS = re.compile(r"\W+")
_BLANK = r"[ \t\r\xa0\u00ad\u034f\u2000-\u200f\u2800\u3000\ufeff]*+"
_GAP = re.compile(rf"\n{_BLANK}\n(?:{_BLANK}[._]?\n){{{markup.GAP_LINES - 2}}}")


class Document(NamedTuple):
    """What the recipient finds on opening an attachment."""

    pages: list[str]
    links: list[str]  # those that aren't written out


class Content(NamedTuple):
    """What the parts of a message hold. `Message` describes the fields."""

    text: str
    readings: list[str]
    html: str
    pages: list[markup.Page]
    documents: list[Document]


def text_of(part: Part, max_bytes: int, unwrapper: Unwrapper | None = None) -> str:
    """A text part's content. Of a longer one, the start and the end are read."""
    if len(part.body) <= max_bytes:
        body = part.body.tobytes()
    else:
        head, tail = part.body[: max_bytes // 2].tobytes(), part.body[-max_bytes // 2 :].tobytes()
        # Whole lines, so that base64 stays aligned.
        body = head[: head.rfind(b"\n") + 1 or None] + tail[tail.find(b"\n") + 1 :]
    # Whether a line starts with ">From " depends on the mailbox format, not on the sender.
    body = scanning.rejoined(body).replace(b">From ", b"From ")
    text = to_text(from_transfer_encoding(body, part.encoding), part.charset)
    if part.joins_lines:
        text = text.replace(" \r\n", "").replace(" \n", "")
    if part.is_invitation:
        text = invitations.shown_text(text)
    return text if part.is_markup else (unwrapper or Unwrapper()).text(text)


def read(all_parts: list[Part], limits: set[str], shares: int = 1) -> Content:
    """The parts' content, within one of so many equal `shares` of the limits."""
    parts = [part for part in all_parts if part.is_read]
    max_bytes = share_of_each(parts, limits, MAX_TEXT_BYTES // shares)
    texts: list[str] = []
    sources, pages, in_outlook = [], [], []
    tags_left, unwrapper = MAX_TAGS // shares, Unwrapper()
    for part in parts:
        text = text_of(part, max_bytes, unwrapper)
        if part.is_markup:
            sources.append(unwrapper.source(text))
            if tags_left > 0:
                pages.append(markup.render(text, tags_left, limits, unwrapper))
                tags_left -= scanning.tag_count(text) + PAGE_TAGS
                if _differs_in_outlook(text, pages[-1]):
                    source = outlook.as_shown(text)
                    page = markup.render(source, max(tags_left, 1), limits, unwrapper)
                    in_outlook.append(page.text)
                    tags_left -= scanning.tag_count(source) + PAGE_TAGS
                text = pages[-1].text
            else:
                limits.add("tags")
                text = unwrapper.text(markup.without_tags(text))
        elif part.is_invitation and text in texts:  # Calendars send it under two types.
            text = ""
        texts.append(text)
    text, readings = "\n".join(texts).strip(), _readings(parts, texts, pages, in_outlook)
    if not text and (unshown := [part for part in all_parts if not part.shown]):
        text = text_of(unshown[0], MAX_TEXT_BYTES).strip()
    if (forwards := unreversed(text)) != text:
        text, readings = forwards, [text, *readings]
    attached = [part for part in all_parts if part.kind and part.is_document]
    attached.sort(key=lambda part: not part.inside)  # Scraps of text must not crowd out a PDF.
    documents = list(map(_document, attached[:MAX_DOCUMENTS]))
    return Content(text, readings, "\n".join(sources), pages, documents)


def _document(part: Part) -> Document:
    if part.inside:
        pages = [Unwrapper().text(page) for page in part.inside.pages[:MAX_PDF_PAGES]]
        return Document(pages, part.inside.links)
    text = text_of(part, MAX_PDF_PAGES * MAX_PAGE_CHARACTERS)
    return Document([markup.rough_text(text) if part.kind == "markup" else text], [])


def _differs_in_outlook(source: str, page: markup.Page) -> bool:
    conditional = markup.without_tags(outlook.differences(source))
    letters = max(len(_NO_LETTERS.sub("", text)) for text in (conditional, page.unseen_in_outlook))
    # Blanks are left out on both sides, since a page can have any number at no cost.
    return letters > 0 and letters >= OUTLOOK_SHARE * len("".join(page.text.split()))


def share_of_each(parts: list[Part], limits: set[str], total: int = MAX_TEXT_BYTES) -> int:
    """How much of each part may be read. What small parts don't need goes to the large ones."""
    left, sizes = total, [len(part.body) for part in parts]
    for done, size in enumerate(sorted(sizes)):
        if size * (len(sizes) - done) > left:
            limits.add("text")
            return left // (len(sizes) - done)
        left -= size
    return total


def _is_footer(part: Part, text: str) -> bool:
    """Whether a part may be a gateway's or a list's disclaimer, which alone reads like spam."""
    attached = part.file_name and not _NAMED_BY_EXCHANGE.fullmatch(part.file_name)
    return len(text) <= MAX_FOOTER and not (attached or part.enclosed)


def _readings(
    parts: list[Part], texts: list[str], pages: list[markup.Page], in_outlook: list[str]
) -> list[str]:
    """The texts that a recipient may read in place of the whole.

    They are each long part or screenful by itself, what Outlook shows, and what seemed hidden.
    """
    pieces = [
        (piece, number > 0 and _is_footer(part, text))
        for number, (part, text) in enumerate(zip(parts, texts, strict=True))
        for piece in map(str.strip, _GAP.split(text, 20))
        if piece
    ]
    readings = []
    if sum(len(piece) for piece, _ in pieces[1:]) >= MIN_PIECE:
        later = [piece for piece, footer in pieces[1:] if len(piece) >= MIN_PIECE and not footer]
        readings = [pieces[0][0], *later]
    for page in pages:
        readings[1:1] = _if_wrongly_hidden(page)
    readings[1:1] = in_outlook
    sizes = accumulate(map(len, readings), initial=0)
    return [
        text
        for text, size in zip(readings[:MAX_READINGS], sizes, strict=False)
        if size < MAX_TEXT_BYTES // 2
    ]


def _if_wrongly_hidden(page: markup.Page) -> list[str]:
    """What the recipient reads if some of the text that seemed hidden is shown after all."""
    whole = [page.whole] if page.whole else []
    large = [text for text in page.hidden if len(text) >= min(MIN_PIECE, len(page.text))]
    pieces = sorted(large, key=len)[-3:] if len(page.hidden) > 1 else []
    if len(page.stand_ins) > len(page.text):
        pieces.append(page.stand_ins)
    return whole + [f"{page.text}\n{piece}" for piece in pieces]
