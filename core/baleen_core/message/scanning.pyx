# cython: language_level=3, wraparound=False
"""The loops that pass over a whole message, compiled because Python's are many times slower.

Each takes time in proportion to its input, and writes only to what it returns. The tests define
each one again, by a regular expression or a method of `bytes`.
"""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t
from libc.string cimport memchr, memcpy, memset

cdef enum:
    TAB = 9
    LF = 10
    CR = 13
    SPACE = 32
    COLON = 58
    SMTP_LINE = 998  # RFC 5321, 4.5.3.1.6
    LONGEST_TAG_NAME = 12


cdef inline uint8_t *_bytes(bytes data):
    """Python ends the bytes with a NUL, so looking one past their end is safe."""
    return <uint8_t *>PyBytes_AS_STRING(data)


cdef inline bint _is_blank(uint8_t byte) noexcept:
    return byte == SPACE or byte == TAB


cdef inline bint _is_white(unsigned int character) noexcept:
    return character == SPACE or TAB <= character <= CR


cdef inline Py_ssize_t _find(const uint8_t *text, int byte, Py_ssize_t at, Py_ssize_t end) noexcept:
    """The place of the first such byte, or else `end`."""
    cdef const uint8_t *found = <const uint8_t *>memchr(text + at, byte, end - at)
    return found - text if found else end


def with_lf(bytes text not None):
    """The text with LF for each CRLF."""
    cdef Py_ssize_t stop, at = 0, size = 0, end = len(text)
    cdef bytes plain = PyBytes_FromStringAndSize(NULL, end)
    cdef uint8_t *source = _bytes(text)
    cdef uint8_t *target = _bytes(plain)
    while at < end:
        stop = min(_find(source, CR, at, end) + 1, end)
        memcpy(target + size, source + at, stop - at)
        size += stop - at - (source[stop - 1] == CR and source[stop] == LF)
        at = stop
    return plain[:size]


def relaxed_spaces(bytes text not None):
    """The text as DKIM hashes it: one space for each run of blanks, and none before a CRLF."""
    cdef bytes spaced = PyBytes_FromStringAndSize(NULL, len(text))
    cdef uint8_t *source = _bytes(text)
    cdef uint8_t *target = _bytes(spaced)
    cdef uint8_t after
    cdef Py_ssize_t at, size = 0
    for at in range(len(text)):
        if _is_blank(source[at]):
            after = source[at + 1]
            target[size] = SPACE
            size += not (_is_blank(after) or (after == CR and source[at + 2] == LF))
        else:
            target[size] = source[at]
            size += 1
    return spaced[:size]


def without(bytes text not None, bytes unwanted not None, Py_ssize_t most):
    """The first `most` bytes of the text that are not among the `unwanted`."""
    cdef uint8_t[256] is_kept
    cdef uint8_t byte
    memset(is_kept, 1, 256)
    for byte in unwanted:
        is_kept[byte] = 0
    cdef Py_ssize_t at = 0, size = 0, end = len(text), room = max(min(most, end), 0)
    cdef bytes kept = PyBytes_FromStringAndSize(NULL, room)
    cdef uint8_t *source = _bytes(text)
    cdef uint8_t *target = _bytes(kept)
    while at < end and size < room:
        byte = target[size] = source[at]
        size += is_kept[byte]
        at += 1
    return kept[:size]


def rejoined(bytes text not None):
    """Join the lines that Postfix, passing a message on, broke for being too long for SMTP."""
    cdef uint8_t *source = _bytes(text)
    cdef Py_ssize_t stop, at = 0, kept_from = 0, end = len(text)
    cdef list pieces = []
    while at < end:
        stop = _find(source, LF, at, end)
        if stop - at == SMTP_LINE and stop < end and source[stop + 1] == SPACE:
            pieces.append(text[kept_from:stop])
            kept_from = stop + 2
        at = stop + 1
    return b"".join([*pieces, text[kept_from:]]) if pieces else text


def header_fields(
    bytes data not None, Py_ssize_t at, Py_ssize_t end, Py_ssize_t most, Py_ssize_t value_bytes
):
    """The fields that start here, where they stop, and whether there were more than `most`.

    Names are in lower case. Values are unfolded, stripped, and cut to `value_bytes`. As in Postfix,
    the first line that is neither a field nor a fold starts the body.
    """
    cdef uint8_t *text = _bytes(data)
    cdef Py_ssize_t name_end, colon, stop, count = 0
    cdef list fields = []
    cdef bint is_folded
    if at < 0 or end > len(data):
        raise IndexError("the header lies outside the message")
    while at < end:
        name_end = at
        while name_end < end and SPACE < text[name_end] < 127 and text[name_end] != COLON:
            name_end += 1
        colon = name_end
        while colon < end and _is_blank(text[colon]):
            colon += 1
        if name_end == at or colon == end or text[colon] != COLON:
            break
        stop, is_folded = _find(text, LF, colon, end), False
        while stop + 1 < end and _is_blank(text[stop + 1]):
            stop, is_folded = _find(text, LF, stop + 1, end), True
        count += 1
        if count <= most:
            value = _stripped(text, colon + 1, stop)
            if is_folded:
                value = value.replace(b"\n\t", b" ").replace(b"\n ", b" ")
            fields.append((data[at:name_end].lower(), value[:value_bytes]))
        at = min(stop + 1, end)
    return fields, at, count > most


cdef bytes _stripped(const uint8_t *text, Py_ssize_t start, Py_ssize_t end):
    while start < end and _is_white(text[start]):
        start += 1
    while start < end and _is_white(text[end - 1]):
        end -= 1
    return PyBytes_FromStringAndSize(<const char *>text + start, end - start)


def translated(str text not None, table):
    """The text as bytes, with those that `table` has for each code point beyond ASCII."""
    cdef bytearray plain = bytearray(len(text))
    cdef char *target = plain
    cdef Py_ssize_t size = 0, left = len(text)
    cdef Py_UCS4 character
    cdef bytes piece
    for character in text:  # There is always a byte of room for each character that is left.
        left -= 1
        if character < 128:
            target[size] = <char>character
            size += 1
            continue
        piece = table[<unsigned int>character]
        if size + len(piece) + left > len(plain):
            plain += bytes(len(plain) + len(piece))
            target = plain
        memcpy(target + size, _bytes(piece), len(piece))
        size += len(piece)
    return target[:size]


def tag_count(str html not None):
    """How many `<` it has."""
    cdef Py_ssize_t count = 0
    cdef Py_UCS4 character
    for character in html:
        count += character == "<"
    return count


def with_tags_renamed(str html not None, frozenset names not None, str ending not None):
    """Add `ending` to the name of each start and end tag that has one of these lower-case names."""
    cdef Py_ssize_t start, stop, kept_from = 0, end = len(html), at = html.find("<")
    cdef Py_UCS4 after
    cdef list pieces = []
    while 0 <= at < end - 1:
        start = stop = at + 1 + (html[at + 1] == "/")
        while stop < min(end - 1, start + LONGEST_TAG_NAME) and _is_letter(html[stop]):
            stop += 1
        if stop > start:
            after = html[stop]
            if (_is_white(after) or after in "/>") and html[start:stop].lower() in names:
                pieces.append(html[kept_from:stop])
                kept_from = stop
        at = html.find("<", stop)
    pieces.append(html[kept_from:])
    return ending.join(pieces)


cdef inline bint _is_letter(Py_UCS4 character) noexcept:
    return "a" <= character <= "z" or "A" <= character <= "Z"
