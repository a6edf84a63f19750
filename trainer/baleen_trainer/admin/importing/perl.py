"""A regular expression from SpamAssassin's settings, as RE2 writes it.

Only what means the same in both is carried over. Anything else raises `ValueError`, also where RE2
would take it and read it otherwise.
"""

import re

_OPENING = re.compile(r"/|(?:m|qr)[^\w\s\\]")
_CLOSING = {"{": "}", "(": ")", "<": ">", "[": "]"}
_ESCAPE = re.compile(r"\\x[0-9a-fA-F]{2}|\\.")
_CLASS = r"\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]"
_TOKEN = re.compile(
    rf"\\[bB]\{{|{_ESCAPE.pattern}|{_CLASS}|\(\?[\^a-zA-Z-]*[:)]|%\{{\w+\}}|\{{[\d,\s]*\}}|."
)
_SAME_ESCAPE = re.compile(r"\\(?:[dDsSwWbBAzZtfnr]|x[0-7][0-9a-fA-F]|[ -/:-@\[-`{-~])")
_LINE_BREAK = re.compile(r"\\(?:[nr]|x0[aAdD])")
_SAME_COUNT = re.compile(r"\{(?:0|[1-9]\d*)(?:,(?:0|[1-9]\d*)?)?\}|\{\}")
_SAME_GROUP = re.compile(r"\(\?-?i?[:)]")
_REWRITTEN = {r"\Z": "$", "\t": r"\t"}


def as_re2(written: str) -> str:
    """The pattern in /.../i or m{...}i. RE2 may still refuse it, as it does any look-around."""
    opening = _OPENING.match(written)
    closing = _CLOSING.get(opening[0][-1], opening[0][-1]) if opening else "/"
    body, closed, flags = written[opening.end() if opening else 0 :].rpartition(closing)
    if not (opening and closed and re.fullmatch("[a-z]*", flags)):
        raise ValueError("it is no plain /pattern/")
    # A rule sees one line at a time, so /m and /s have nothing to change.
    if unknown := sorted(set(flags) - set("ims")):
        raise ValueError(f"Baleen has no flag /{unknown[0]}")
    if "\ufffd" in body:
        raise ValueError("it is not UTF-8 text")
    tokens = _TOKEN.findall(body)
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        if cause := _difference(token, following):
            raise ValueError(cause)
    pattern = "".join(_REWRITTEN.get(token, token) for token in tokens)
    return f"(?i){pattern}" if "i" in flags else pattern


def _difference(token: str, following: str) -> str:
    """Why RE2 would read a token otherwise than SpamAssassin does, or ""."""
    if _LINE_BREAK.fullmatch(token):
        return "a rule sees no line breaks"
    if not token.isascii() and (len(token) > 1 or following[:1] in ("?", "*", "+", "{")):
        return f"SpamAssassin takes {token} by its bytes"
    unlike = [escape for escape in _ESCAPE.findall(token) if not _SAME_ESCAPE.fullmatch(escape)]
    if unlike:
        return f"{unlike[0]} doesn't mean the same to RE2"
    is_odd = (
        (token.startswith("(?") and not _SAME_GROUP.fullmatch(token))
        or (token[0] == "{" and len(token) > 1 and not _SAME_COUNT.fullmatch(token))
        or token.startswith(("%{", r"\b{", r"\B{"))
    )
    return f"{token} doesn't mean the same to RE2" if is_odd else ""
