"""An HTML part as a mail client shows it: the text that is seen, and the text that is hidden."""

import re
from typing import NamedTuple

import turbohtml
from turbohtml import Document, Element

_LAYOUT = turbohtml.PlainText(layout="strict", table_cell_separator=" ", bullet="")
_TAG = re.compile(r"<[^<>]*+>")
_MAX_NESTED_TABLES = 100
_MAX_CANDIDATES = 200

_NOT_DISPLAYED = r"display\s*:\s*none|visibility\s*:\s*hidden|opacity\s*:\s*0(?![.\d]*[1-9])"
# Text that only seems hidden must be read, or a second declaration would be a way round.
_SHOWN_AGAIN = re.compile(r"display\s*+:\s*+(?!none)|visibility\s*+:\s*+visible")
_TINY = r"font-size\s*:\s*(?:0(?![.\d]*[1-9])|[012](?:\.\d+)?p[xt])"
_WHITE = r"color\s*:\s*(?:#fff(?:fff)?\b|white\b|transparent\b)"
_HIDING = re.compile(f"{_NOT_DISPLAYED}|{_TINY}|{_WHITE}")
_STYLE_HIDES = re.compile(_NOT_DISPLAYED)
_STYLE_SHRINKS = re.compile(_TINY)
_STYLE_WHITENS = re.compile(f"(?<![-a-z]){_WHITE}")
_HIDDEN_BY_ATTRIBUTE = '[hidden],font[color="white" i],font[color$="ffffff" i]'
_BACKGROUND = '[bgcolor]:not([bgcolor$="ffffff" i]),[background],[style*="background" i],[class]'
_SIMPLE_SELECTOR = re.compile(r"[.#][a-zA-Z][\w-]{0,50}", re.ASCII)


class Page(NamedTuple):
    text: str
    hidden: str
    document: Document  # without the hidden elements


def render(html: str, max_tags: int, limits: set[str]) -> Page:
    """Past `max_tags`, the rest is read with its tags removed, and `limits` gains a name."""
    rest = ""
    if html.count("<") > max_tags:
        limits.add("tags")
        rest = html.split("<", max_tags)[-1]
        html, rest = html[: -len(rest) - 1], _TAG.sub(" ", "<" + rest)
    document = turbohtml.parse(html, positions=False, allow_declarative_shadow_roots=False)
    hidden = " ".join(element.extract().text for element in _hidden_elements(document))
    if len(document.select("table table")) > _MAX_NESTED_TABLES:
        # The renderer gives up on very deep tables, which would hide their text.
        document.strip_tags("table,tbody,tr")
    return Page(f"{document.to_text(_LAYOUT)} {turbohtml.unescape(rest)}", hidden, document)


def _hidden_elements(document: Document) -> list[Element]:
    # Asking each styled element would be slow, so the parser is asked for those that have one of
    # the suspect declarations, spelled as this page spells them.
    styles = ";".join(set(attribute_values(document, "//@style"))).lower()
    spellings = sorted({found for found in _HIDING.findall(styles) if found.isprintable()})[:20]
    suspects = ",".join([_HIDDEN_BY_ATTRIBUTE, *(f'[style*="{s}" i]' for s in spellings)])
    hidden = [e for e in document.select(suspects)[:_MAX_CANDIDATES] if _is_hidden(e)]
    if by_rule := _hiding_selectors(document):
        hidden += document.select(f':is({by_rule}):not([style*="display" i])')[:_MAX_CANDIDATES]
    return hidden


def attribute_values(document: Document, path: str) -> list[str]:
    """The strings that an XPath to attributes selects."""
    found = document.xpath(path)
    return [value for value in found if isinstance(value, str)] if isinstance(found, list) else []


def _is_hidden(element: Element) -> bool:
    style = str(element.attrs.get("style") or "").lower()
    if hides := _STYLE_HIDES.search(style):
        return not _SHOWN_AGAIN.search(style, hides.end()) or "opacity" in hides[0]
    if "hidden" in element.attrs and "display" not in style:
        return True
    if _STYLE_SHRINKS.search(style):
        # Templates set the size to 0 on a container, and set it again inside.
        return element.select_one('[style*="font" i],[class],font') is None
    if element.tag == "font" or _STYLE_WHITENS.search(style):
        return not element.closest(_BACKGROUND) and not element.select_one("[color],[style]")
    return False


def _hiding_selectors(document: Document) -> str:
    """The classes and ids that style sheets hide on every screen, so before any @media rule."""
    selectors = []
    for sheet in document.select("style")[:10]:
        for rule in sheet.text.partition("@media")[0].split("}", 200)[:200]:
            selector, _, declarations = rule.partition("{")
            if _SIMPLE_SELECTOR.fullmatch(selector.strip()) and _STYLE_HIDES.search(declarations):
                selectors.append(selector.strip())
    return ",".join(selectors[:20])
