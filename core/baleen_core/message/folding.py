"""Text as a reader takes it: look-alike, styled and accented letters become plain ones, and
invisible characters go. Other scripts pass through, so every spelling of a word is one word.
"""

import unicodedata

from baleen_core.message import scanning

# Cyrillic, Greek, Armenian and small-capital letters that pass for Latin ones, by code point.
_LOOK_ALIKES = {
    "a": "\u0410\u0430\u0391\u03b1\u0251\u1d00",
    "b": "\u0412\u0392\u042c\u0299",
    "c": "\u0421\u0441\u03f2\u03f9\u1d04",
    "d": "\u0501\u1d05",
    "e": "\u0415\u0435\u0395\u1d07",
    "f": "\ua730",
    "g": "\u0261\u0581\u0262",
    "h": "\u041d\u0397\u04bb\u0570\u029c",
    "i": "\u0406\u0456\u0399\u03b9\u0131\u026a",
    "j": "\u0408\u0458\u03f3\u1d0a",
    "k": "\u041a\u039a\u03ba\u1d0b",
    "l": "\u04cf\u04c0\u029f",
    "m": "\u041c\u039c\u1d0d",
    "n": "\u039d\u0578\u0274",
    "o": "\u041e\u043e\u039f\u03bf\u0585\u1d0f",
    "p": "\u0420\u0440\u03a1\u03c1\u1d18",
    "q": "\u051b",
    "r": "\u0280",
    "s": "\u0405\u0455\ua731",
    "t": "\u0422\u03a4\u1d1b",
    "u": "\u057d\u03c5\u1d1c",
    "v": "\u03bd\u0475\u1d20",
    "w": "\u051d\u1d21",
    "x": "\u0425\u0445\u03a7\u03c7",
    "y": "\u0423\u0443\u03a5\u04ae\u028f",
    "z": "\u0396\u1d22",
    "'": "\u2018\u2019",
    '"': "\u201c\u201d",
    "-": "\u2010\u2013\u2014",
}
_INVISIBLE = ("Cf", "Mn", "Me", "Cs")
_MAX_REMEMBERED = 30_000


class _Table(dict[int, bytes]):
    """The plain spelling of each code point, which is worked out when that is first met."""

    def __missing__(self, code: int) -> bytes:
        character = chr(code)
        visible = "".join(
            c
            for c in unicodedata.normalize("NFKD", character)
            if unicodedata.category(c) not in _INVISIBLE
        )
        folded = (visible if visible.isascii() else character.lower()).encode()
        if len(self) < _MAX_REMEMBERED:
            self[code] = folded
        return folded


_TABLE = _Table({ord(c): plain.encode() for plain, alikes in _LOOK_ALIKES.items() for c in alikes})


def fold(text: str) -> bytes:
    """The plain spelling of `text`, as lower-case UTF-8."""
    return (text.encode() if text.isascii() else scanning.translated(text, _TABLE)).lower()
