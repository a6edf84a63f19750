"""Find the messages in one file, through any compression, archive or mbox around them.

Nothing is unpacked to disk, so the names and links inside an archive can do no harm. A member
that can't be read goes to `skip`, and the members after it are still read.
"""

import io
import re
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import IO, TYPE_CHECKING

from baleen_trainer.sources import labels, mbox, not_mail, streams
from baleen_trainer.sources.arrival import arrival_time
from baleen_trainer.sources.preamble import HEAD_BYTES, without_preamble
from baleen_trainer.sources.streams import UnreadableError

if TYPE_CHECKING:  # The parser takes a while to import, and `baleen report` must be quick.
    from baleen_core.sender.facts import Facts

Skip = Callable[[str, str], None]
Wanted = Callable[[PurePosixPath], bool]

MAX_LAYERS = 5  # of compression and archives: a .tar.gz of .mbox.gz files has three
MAILDIR_PARTS = ("cur", "new")
_APPLE_LENGTH = re.compile(rb"(\d{1,10}) *\n")
_DELIVERY_NAME = re.compile(r"\d{9,10}\.")


@dataclass(frozen=True)
class Mail:
    """One message as it was stored, with its label and what its store knows of it."""

    source: str  # the path, then #member for an archive and #3 for the third message of an mbox
    raw: bytes
    spam: bool | None = None
    arrival: float | None = None
    facts: "Facts | None" = None  # as the daemon recorded them
    labels: tuple[str, ...] = ()  # where an export says that it was filed
    folder: str = ""  # the folder, mbox or archive that it lay in, unless an index named it
    reporter: str | None = None
    for_everyone: bool = False  # A second user, the administrator or the only user reported it.
    rewritten: bool = False  # Its server writes bodies anew, as Exchange does.


def everything(_: PurePosixPath) -> bool:
    return True


def reason_for(error: Exception) -> str:
    if isinstance(error, UnreadableError | streams.ExpansionError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return f"it is damaged or cut short ({error})"


def read_file(
    stream: IO[bytes],
    size: int,
    source: str,
    skip: Skip,
    wanted: Wanted = everything,
    modified: float = 0,
) -> Iterator[Mail]:
    """Yield the messages of an open file. `wanted` chooses among the folders of an archive."""
    reader = _Reader(streams.Allowance(size), skip, wanted, modified)
    try:
        yield from reader.read(stream, source, PurePosixPath(source), layer=0)
    except (*streams.READ_ERRORS, streams.ExpansionError) as error:
        skip(source, reason_for(error))


@dataclass(frozen=True)
class _Reader:
    allowance: streams.Allowance
    skip: Skip
    wanted: Wanted
    modified: float

    def read(self, file: IO[bytes], source: str, path: PurePosixPath, layer: int) -> Iterator[Mail]:
        if layer > MAX_LAYERS:
            raise UnreadableError(f"it is packed more than {MAX_LAYERS} layers deep")
        head = file.read(HEAD_BYTES)
        if (blocks := streams.decompress(file, head)) is not None:
            yield from self.read(self.allowance.meter(blocks), source, path, layer + 1)
        elif _is_delivery(path):
            # A stranger wrote this file, so it never gets to be more than one message.
            yield _message(file, head, source, path, self.modified)
        elif head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            yield from self._zip(file, head, source, layer + 1)
        elif head[257:263] in (b"ustar\x00", b"ustar ") and b"\x00" in head[:257]:
            yield from self._tar(file, head, source, layer + 1)
        else:
            yield from self._text(file, head, source, path)

    def _text(
        self, file: IO[bytes], head: bytes, source: str, path: PurePosixPath
    ) -> Iterator[Mail]:
        if b"\r" in head[:-1] and b"\n" not in head:  # as old Macintosh programs end lines
            blocks = streams.blocks_of(file)
            file = streams.as_stream(block.replace(b"\r", b"\n") for block in blocks)
            head = head.replace(b"\r", b"\n")
        not_mail.require_mail(head)
        envelope, rest = mbox.split_envelope(without_preamble(head))
        if not envelope or path.suffix.lower() in (".eml", ".emlx"):
            yield _message(file, head, source, path)
            return
        entries = mbox.split(envelope, streams.blocks_of(file, rest))
        for number, (envelope, raw, alone) in enumerate(entries, start=1):
            self.allowance.spend(streams.ENTRY_BYTES)
            name = source if alone else f"{source}#{number}"
            if raw is None:
                self.skip(name, streams.too_large())
                continue
            # A message saved with its From line is not an mbox, and was never escaped.
            boxed = not alone or "mbox" in path.name.lower()
            raw = without_preamble(mbox.unescape(raw) if boxed else raw)
            yield Mail(
                name,
                raw,
                arrival=arrival_time(raw, envelope=envelope),
                labels=labels.gmail_labels(raw) if boxed and labels.is_takeout(envelope) else (),
                folder=source if boxed else _folder_of(source, path),
            )

    def _tar(self, file: IO[bytes], head: bytes, source: str, layer: int) -> Iterator[Mail]:
        rejoined = streams.as_stream(streams.blocks_of(file, head))
        with tarfile.open(fileobj=rejoined, mode="r|") as archive:
            for member in archive:
                self.allowance.spend(streams.ENTRY_BYTES)
                # tarfile skips a member by its stated size, and goes on past the end of the file.
                self.allowance.require(archive.offset - member.offset_data)
                if member.name.endswith(labels.PROTON_SUFFIX):
                    raise UnreadableError(
                        "its labels lie beside the mail; unpack the archive first"
                    )
                # A hard link repeats an earlier member, and a symbolic link holds no mail.
                if not member.isreg() or not self._may_hold_mail(member.name):
                    continue
                if (content := archive.extractfile(member)) is not None:
                    yield from self._member(streams.blocks_of(content), source, member.name, layer)
        # tarfile takes a damaged header for the end. Reading on also checks a compressor's sum.
        if any(block.strip(b"\x00") for block in streams.blocks_of(rejoined)):
            raise UnreadableError("it is damaged, so only its start was read")

    def _zip(self, file: IO[bytes], head: bytes, source: str, layer: int) -> Iterator[Mail]:
        if not file.seekable():
            file = io.BytesIO(streams.read_whole(file, head))
        with zipfile.ZipFile(file) as archive:
            for member in archive.infolist():
                self.allowance.spend(streams.ENTRY_BYTES)
                name = member.filename.replace("\\", "/")
                is_link = stat.S_ISLNK(member.external_attr >> 16)
                if not is_link and not name.endswith("/") and self._may_hold_mail(name):
                    filed = self._labels_beside(archive, member.filename)
                    for mail in self._member(_zip_blocks(archive, member), source, name, layer):
                        yield replace(mail, labels=filed) if filed else mail

    def _labels_beside(self, archive: zipfile.ZipFile, name: str) -> tuple[str, ...]:
        try:
            blocks = _zip_blocks(archive, archive.getinfo(labels.proton_file_of(name)))
            return labels.proton_labels(streams.read_whole(self.allowance.meter(blocks), b""))
        except (KeyError, *streams.READ_ERRORS):
            return ()

    def _member(
        self, blocks: Iterator[bytes], archive: str, name: str, layer: int
    ) -> Iterator[Mail]:
        source = f"{archive}#{name}"
        try:
            yield from self.read(self.allowance.meter(blocks), source, PurePosixPath(name), layer)
        except streams.READ_ERRORS as error:
            self.skip(source, reason_for(error))

    def _may_hold_mail(self, name: str) -> bool:
        path = PurePosixPath(name)
        half_delivered = path.parent.name == "tmp" and _DELIVERY_NAME.match(path.name)
        if half_delivered or not_mail.is_bookkeeping_file(path.name):
            return False
        if any(map(not_mail.is_bookkeeping_folder, path.parent.parts)):
            return False
        return path.parent.name not in MAILDIR_PARTS or self.wanted(path.parent.parent)


def _zip_blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    if member.flag_bits & 1:
        raise UnreadableError("it has a password; unpack the archive first")
    # zipfile puts no bound on what one read of the other methods unpacks to.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise UnreadableError("its zip method is not deflate; unpack the archive first")
    with archive.open(member) as content:
        yield from streams.blocks_of(content)


def _is_delivery(path: PurePosixPath) -> bool:
    named_so = _DELIVERY_NAME.match(path.name) or ":2," in path.name
    return path.parent.name in MAILDIR_PARTS and bool(named_so)


def _folder_of(source: str, path: PurePosixPath) -> str:
    name = f"{path.parent.name}/{path.name}" if path.parent.name in MAILDIR_PARTS else path.name
    return source.removesuffix(name).rstrip("/#")


def _message(
    file: IO[bytes], head: bytes, source: str, path: PurePosixPath, modified: float = 0
) -> Mail:
    not_mail.require_mail(head)
    raw = streams.read_whole(file, head)
    # Apple Mail writes a length, the message and then a property list.
    if path.suffix == ".emlx" and (length := _APPLE_LENGTH.match(raw)):
        raw = raw[length.end() : length.end() + int(length[1])]
    envelope, raw = mbox.split_envelope(without_preamble(raw))
    name = path.name if _is_delivery(path) else ""
    arrival = arrival_time(raw, maildir_name=name, envelope=envelope, modified=modified)
    return Mail(source, raw, arrival=arrival, folder=_folder_of(source, path))
