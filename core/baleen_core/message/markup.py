"""An HTML part as a mail client shows it: the text that is seen, and the text that seems hidden."""

import re
from typing import NamedTuple

import turbohtml
from turbohtml import Document, Element, Node, Text

from baleen_core.message import scanning
from baleen_core.message.hiding import Looks
from baleen_core.message.wrappers import Unwrapper

GAP_LINES = 24  # so many blank lines push what follows out of sight
MAX_GAPS = 10

_LAYOUT = turbohtml.PlainText(layout="strict", bullet="")
_TAG = re.compile(r"<[^<>]*+>")
_ANCHOR = re.compile(r"""<a\s[^<>]*?href=["']?([^\s"'<>]++)[^<>]*+>?""", re.IGNORECASE)
# The parser opens these again, with all their attributes, in each paragraph that follows them
# unclosed. So where tags times characters is large, they go through it under other names.
_FORMATTING = frozenset("a b big code em font i nobr s small strike strong tt u".split())
_RENAMED = ",".join(f"{name}-" for name in _FORMATTING)
_MAX_REOPENING = 2_000_000
# Past 512 levels the parser keeps all text in one node, and copies that at each tag. So the tags
# that it gets, times the characters of text, stay under this.
_MAX_COPYING = 1_000_000_000
_TRUE_TAG = re.compile(r"</?[A-Za-z][^<>]*+>")
# Laying these out copies or indents their text once for each level, and drops captions.
_BLOCKS = "table,caption,tr,td,th,blockquote,ul,ol,dl,dd,menu,dir,center"
_LINKS_IN_PICTURES = "//*[local-name()='svg']//*[local-name()='a']/@*[name()!='href']"
_STAND_INS = "//@alt|//input[not(@type='hidden')]/@value"
_CONTENT = re.compile(r"""content\s*+:\s*+(?:"([^"]++)|'([^']++))""")


class Page(NamedTuple):
    text: str
    whole: str  # with what seems hidden in its place, if anything does
    hidden: list[str]  # one text for each way in which some is hidden
    stand_ins: str  # shown in place of pictures, on buttons, or by a style sheet
    unseen_in_outlook: str  # of `text`, by `mso-hide`
    links: list[str]
    document: Document  # without what seems hidden


def render(html: str, max_tags: int, limits: set[str], unwrapper: Unwrapper) -> Page:
    """Lay out HTML as text.

    Past `max_tags`, the rest is read with its tags removed, and `limits` gains a name.
    """
    rest, tags = "", scanning.tag_count(html)
    if tags * len(html) > _MAX_COPYING:
        max_tags = min(max_tags, _MAX_COPYING // (len(_TRUE_TAG.sub("", html)) + 1))
    if tags > max_tags:
        limits.add("tags")
        rest = html.split("<", max_tags)[-1]
        html, rest = html[: -len(rest) - 1], unwrapper.text(without_tags("<" + rest))
    document = _parse(html, may_reopen=tags * len(html) <= _MAX_REOPENING)
    if unwrapper.has_found_any:
        _unwrap(document, unwrapper)
    links, stand_ins = _links(document), _stand_ins(document)
    looks = Looks(document, limits)
    hidden, backwards = list(looks.hidden()), looks.having("unicode-bidi", "direction")
    for element in document.select(_BLOCKS):
        element.tag = "div"
    for element in looks.having("gap")[:MAX_GAPS]:
        if element.tag != "html":
            element.insert_after(Element("pre", None, [Text("\xa0\n" * GAP_LINES)]))
    text = whole = document.to_text(_LAYOUT) + rest
    not_in_outlook = looks.having("mso-hide")
    _mark(not_in_outlook, "mso-hide")
    _mark(backwards, "backwards")
    texts = _take_out(hidden, document)
    unseen = [one.text for one in _outermost("mso-hide", document)] if not_in_outlook else []
    for element in _outermost("backwards", document) if backwards else []:
        element.set_text(" ".join(line[::-1] for line in element.to_text(_LAYOUT).split("\n")))
    if hidden or backwards:
        text = document.to_text(_LAYOUT) + rest
    whole = whole if texts or backwards else ""
    return Page(text, whole, texts, stand_ins, " ".join(unseen), links, document)


def without_tags(html: str) -> str:
    return " " + turbohtml.unescape(_TAG.sub(" ", html))


def rough_text(html: str) -> str:
    """All the text of HTML that isn't worth laying out, with its links written out."""
    return without_tags(_ANCHOR.sub(r" \1 ", html))


def _parse(html: str, *, may_reopen: bool) -> Document:
    if not may_reopen:
        html = scanning.with_tags_renamed(html, _FORMATTING, "-")
    # Mail clients put the part in a body of their own, so a frameset hides nothing.
    document = turbohtml.parse(
        "<body>" + html, positions=False, allow_declarative_shadow_roots=False
    )
    if not may_reopen:
        for element in document.select(_RENAMED):
            element.tag = element.tag[:-1]
    return document


def _unwrap(document: Document, unwrapper: Unwrapper) -> None:
    for element in document.select("a[href],area[href]"):
        element.attrs["href"] = unwrapper.link(element.attr("href") or "")
    for node in list(document.descendants):
        is_style = isinstance(node.parent, Element) and node.parent.tag == "style"
        if isinstance(node, Text) and not is_style:
            node.data = unwrapper.text(node.data)


def _links(document: Document) -> list[str]:
    links = [element.attr("href") or "" for element in document.select("a[href],area[href]")]
    if document.select_one("svg"):
        links += map(str, document.xpath_iter(_LINKS_IN_PICTURES))
    return links


def _stand_ins(document: Document) -> str:
    texts = [str(text) for text in document.xpath_iter(_STAND_INS)]
    for sheet in document.select("style"):
        texts += map("".join, _CONTENT.findall(sheet.text))
    return " ".join(texts).strip()


def _take_out(hidden: list[tuple[Element, Node]], document: Document) -> list[str]:
    """Remove the nodes, and give their text. That of elements which look alike goes together."""
    causes = {node: cause for cause, node in hidden}
    if not causes:
        return []
    texts: dict[object, list[str]] = {}
    # Last first, so that the text of nested elements is copied once.
    for node in reversed([node for node in document.descendants if node in causes]):
        cause = causes[node]
        way = cause.attr("style"), cause.attr("class"), cause.attr("id"), cause.attr("color")
        texts.setdefault(way, []).append(node.to_text(_LAYOUT))
        node.decompose()
    return [text for pieces in texts.values() if (text := " ".join(reversed(pieces)).strip())]


def _mark(elements: list[Element], mark: str) -> None:
    for element in elements:
        element.attrs[f"baleen-{mark}"] = ""


def _outermost(mark: str, document: Document) -> list[Element]:
    return document.select(f"[baleen-{mark}]:not([baleen-{mark}] *)")
