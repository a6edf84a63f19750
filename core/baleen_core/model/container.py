"""The layout of a model file. Reading one runs no code and copies no array.

baleen-model 1 SHA256     the format version, and the digest of all that follows this line
{...}                     one line of JSON: the manifest, and each array's type, shape and place
arrays                    little-endian, each aligned to 64 bytes from the start of the file

Arrays with the same content lie in the same place.
"""

import hashlib
import math
import mmap
import re
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from baleen_core.model.manifest import Manifest

FORMAT = 1
MAX_HEAD_BYTES = 256 << 20  # The manifest names each source, and a shell's * can give very many.

Buffer = bytes | mmap.mmap
Arrays = dict[str, NDArray[Any]]

_ALIGNMENT = 64
_FIRST_LINE = re.compile(rb"baleen-model (\d{1,6}) ([0-9a-f]{64})\n")


class _Place(msgspec.Struct, array_like=True):
    dtype: Literal["<f8", "<f4", "<i8", "<i4", "<i2"]
    shape: tuple[int, ...]
    offset: int


class _Head(msgspec.Struct):
    manifest: Manifest
    arrays: dict[str, _Place]


def pack(manifest: Manifest, arrays: Arrays) -> bytes:
    places, data = {}, bytearray()
    offsets: dict[bytes, int] = {}
    for name, array in sorted(arrays.items()):
        dtype: Any = array.dtype.newbyteorder("<").str
        content = array.astype(dtype).tobytes()
        if content not in offsets:
            offsets[content] = len(data)
            data += content + bytes(-len(content) % _ALIGNMENT)
        places[name] = _Place(dtype, array.shape, offsets[content])
    head = msgspec.json.encode(_Head(manifest, places))
    padding = -(len(_first_line(b"")) + len(head) + 1) % _ALIGNMENT
    rest = head + b" " * padding + b"\n" + data
    return _first_line(rest) + rest


def _first_line(rest: bytes) -> bytes:
    return f"baleen-model {FORMAT} {hashlib.sha256(rest).hexdigest()}\n".encode()


def unpack(buffer: Buffer) -> tuple[Manifest, Arrays]:
    """Raise ValueError, with the cause, unless `buffer` is a whole and unchanged model file."""
    first = _FIRST_LINE.match(buffer[:100])
    if not first:
        raise ValueError("it is not a Baleen model")
    if int(first[1]) != FORMAT:
        raise ValueError(f"it has format {int(first[1])}, and this Baleen reads format {FORMAT}")
    if hashlib.sha256(memoryview(buffer)[first.end() :]).hexdigest() != first[2].decode():
        raise ValueError("it is truncated or was changed (its checksum is wrong)")
    start = buffer.find(b"\n", first.end(), MAX_HEAD_BYTES) + 1
    try:
        head = msgspec.json.decode(buffer[first.end() : start], type=_Head)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"its manifest is damaged: {error}") from error
    return head.manifest, {name: _view(buffer, start, at) for name, at in head.arrays.items()}


def _view(buffer: Buffer, start: int, place: _Place) -> NDArray[Any]:
    if not all(0 <= n <= len(buffer) for n in (place.offset, *place.shape, math.prod(place.shape))):
        raise ValueError("an array lies outside the file")
    flat = np.frombuffer(buffer, place.dtype, math.prod(place.shape), start + place.offset)
    return flat.reshape(place.shape)
