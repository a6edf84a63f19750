"""`block.attachments`: files by their ending and their content, and the names inside a zip.

Nothing is unpacked, so no archive can cost more than its own size.
"""

import binascii
import re
from collections.abc import Iterable
from itertools import islice

from baleen_core.message import Message
from baleen_core.message.encodings import from_transfer_encoding
from baleen_core.message.mime import HTML, PLAIN, Part

HEAD_BYTES = 2048
MAX_LENIENT_BYTES = 1 << 20  # of one message, for the decoder that reads anything but is slow
MAX_ZIP_NAMES = 30_000

# What the first of two endings pretends to be. Not any ending, or jquery.min.js would count.
DECOYS = frozenset(
    """pdf doc docx docm xls xlsx xlsm ppt pptx odt ods odp rtf txt csv jpg jpeg png gif bmp tif
    tiff heic mp3 mp4 wav avi mov zip rar htm html eml msg""".split()
)
_SHORTCUT = b"L\0\0\0\x01\x14\x02\0\0\0\0\0\xc0\0\0\0\0\0\0F"
_DOS_STUBS = (b"MZ\x90\0", b"MZP\0")
# An entry of the central directory, with the length of the name that follows it.
_ZIP_ENTRY = re.compile(rb"PK\x01\x02.{24}(..).{16}", re.DOTALL)
_INVISIBLE = "\u00a0\u00ad\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2800\u3000"
_PADDING = " \t\r\n._-" + _INVISIBLE


class Attachments:
    def __init__(self, entries: Iterable[str]) -> None:
        endings = {entry.lower() for entry in entries}
        self._alone = {ending.lstrip(".") for ending in endings if not ending.startswith("*")}
        self._second = {ending.removeprefix("*.") for ending in endings if ending.startswith("*")}

    def blocks(self, message: Message) -> bool:
        contents = None
        for part in message.parts:
            if not part.file_name and part.media_type in (PLAIN, HTML):
                continue
            if not (self._alone or self._second):
                return False
            contents = contents or _Contents(message.limits)
            if self._blocks_name(part.file_name) or any(map(self._blocks_name, contents.of(part))):
                return True
        return False

    def _blocks_name(self, name: str) -> bool:
        # Windows drops final dots and spaces, and what follows a NUL or names a stream.
        name = name.partition("\0")[0].lower().removesuffix("::$data").rstrip(_PADDING)
        rest, dot, ending = name.rpartition(".")
        if dot and ending in self._alone:
            return True
        if ending not in self._second:
            return False
        _, dot, decoy = rest.rstrip(_PADDING).rpartition(".")
        return bool(dot) and decoy in DECOYS


class _Contents:
    """Looks into one message's parts, and keeps what that may still cost."""

    def __init__(self, limits: set[str]) -> None:
        self._limits = limits
        self._lenient_bytes = MAX_LENIENT_BYTES
        self._zip_names = MAX_ZIP_NAMES

    def of(self, part: Part) -> list[str]:
        """A name for what the part really is, or the names of the files in it."""
        head = from_transfer_encoding(part.body[:HEAD_BYTES].tobytes(), part.encoding)
        if len(head) < HEAD_BYTES // 4 and len(part.body) > HEAD_BYTES:  # It starts with padding.
            head = self._decoded(part)
        if head.startswith(_SHORTCUT):
            return [".lnk"]
        if head.startswith(b"MZ"):
            at = int.from_bytes(head[60:64], "little")
            if head.startswith(_DOS_STUBS) or head.startswith(b"PE\0\0", at):
                return [".exe"]
        if head.startswith(b"PK") or part.file_name.lower().endswith(".zip"):
            return self._names_in(self._decoded(part))
        return []

    def _decoded(self, part: Part) -> bytes:
        if not part.encoding.startswith((b"base64", b"quoted")) and b"uue" not in part.encoding:
            return part.body.tobytes()
        if len(part.body) > self._lenient_bytes and part.encoding.startswith(b"base64"):
            data = part.body.tobytes().replace(b"=", b"")
            for padding in (b"==", b"A=="):
                try:
                    return binascii.a2b_base64(data + padding)
                except binascii.Error:
                    continue
        if len(part.body) > self._lenient_bytes and part.encoding.startswith(b"quoted"):
            return binascii.a2b_qp(part.body)
        encoded = part.body[: self._lenient_bytes].tobytes()
        self._lenient_bytes -= len(encoded)
        return from_transfer_encoding(encoded, part.encoding)

    def _names_in(self, data: bytes) -> list[str]:
        """The names of the files in a zip.

        Searching finds them in a damaged zip too, and zipfile is slow on a long directory.
        """
        names, room = [], len(data)
        for entry in islice(_ZIP_ENTRY.finditer(data), self._zip_names):
            self._zip_names -= 1
            size = int.from_bytes(entry[1], "little")
            if size <= room:  # Entries that overlap would have us copy gigabytes.
                room -= size
                names.append(data[entry.end() : entry.end() + size].decode(errors="replace"))
        if not self._zip_names:
            self._limits.add("zip")
        return names
