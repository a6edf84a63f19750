"""Read every message below a folder: plain folders of files, Maildir and Maildir++.

Whatever can't be read goes to `skip`, and the walk goes on.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from baleen_trainer.sources import labels, not_mail, streams
from baleen_trainer.sources.containers import (
    MAILDIR_PARTS,
    Mail,
    Skip,
    Wanted,
    everything,
    read_file,
    reason_for,
)
from baleen_trainer.sources.disk import Listing, Place, natural_order
from baleen_trainer.sources.preamble import has_header
from baleen_trainer.sources.streams import UnreadableError

LINK_OUT = "it is a link that leads out of the mailbox; name its target if you want it read"
_SAVED_MAIL = (".eml", ".emlx")


def read_place(place: Place, skip: Skip, wanted: Wanted = everything) -> Iterator[Mail]:
    """Yield the messages in one file."""
    try:
        file = place.open()
    except (OSError, UnreadableError) as error:
        # In a live Maildir, clients rename and expunge messages while we read.
        expunged = isinstance(error, FileNotFoundError) and place.path.parent.name in MAILDIR_PARTS
        if not expunged:
            skip(str(place), reason_for(error))
        return
    with file:
        status = os.fstat(file.fileno())
        yield from read_file(file, status.st_size, str(place), skip, wanted, status.st_mtime)


def list_folder(place: Place, skip: Skip) -> Listing:
    """List a folder without its bookkeeping. One that we can't read lists as empty."""
    try:
        listing = place.listing()
    except (OSError, UnreadableError) as error:
        skip(str(place), reason_for(error))
        return Listing([], [], [], [])
    if _is_dbox(place, listing):
        skip(str(place), not_mail.DBOX)
        return Listing([], [], [], [])
    return Listing(
        [name for name in listing.files if not not_mail.is_bookkeeping_file(name)],
        [name for name in listing.folders if not not_mail.is_bookkeeping_folder(name)],
        [name for name in listing.links if not _is_bookkeeping_link(name)],
        [name for name in listing.others if not not_mail.is_bookkeeping_file(name)],
    )


def maildir_files(maildir: Place, listing: Listing, skip: Skip) -> list[Place]:
    """Return the messages of one Maildir folder, oldest first."""
    files = []
    for part in MAILDIR_PARTS:
        if part in listing.folders:
            inside = list_folder(maildir / part, skip)
            refuse_specials(maildir / part, inside, maildir.path, skip)
            files += [maildir / part / name for name in inside.files]
    return sorted(files, key=lambda file: natural_order(file.steps[-1]))


def subfolders(listing: Listing) -> list[str]:
    if not listing.is_maildir:
        return listing.folders
    return [name for name in listing.folders if name not in (*MAILDIR_PARTS, "tmp")]


def refuse_specials(folder: Place, listing: Listing, mailbox: Path, skip: Skip) -> None:
    """Name the pipes and the links that lead out. Other links repeat what is read anyway."""
    for name in listing.others:
        skip(str(folder / name), "it is not a regular file")
    for name in listing.links:
        if not _real((folder / name).path).is_relative_to(_real(mailbox)):
            skip(str(folder / name), LINK_OUT)


def read_folder(root: Path, skip: Skip, wanted: Wanted = everything) -> Iterator[Mail]:
    """Yield all the mail below `root`. `wanted` chooses among the Maildirs below it."""
    return _Walk(skip, wanted, roots=[_real(root)]).folder(Place(root))


@dataclass
class _Walk:
    skip: Skip
    wanted: Wanted
    roots: list[Path] = field(default_factory=list)

    def folder(self, place: Place) -> Iterator[Mail]:
        listing = list_folder(place, self.skip)
        if listing.is_maildir:
            if place.steps and not self.wanted(PurePosixPath(*place.steps)):
                return
            refuse_specials(place, listing, place.anchor, self.skip)
            for file in maildir_files(place, listing, self.skip):
                yield from read_place(file, self.skip)
        else:
            links = set(listing.links)
            export = any(name.lower().endswith(_SAVED_MAIL) for name in listing.files)
            for name in sorted(listing.files + listing.links + listing.others, key=natural_order):
                if name in links:
                    yield from self._link(place / name)
                elif export:
                    yield from self._exported(place, name)
                else:
                    yield from read_place(place / name, self.skip, self.wanted)
        for name in subfolders(listing):
            if not name.startswith(".") or list_folder(place / name, _ignore).is_maildir:
                yield from self.folder(place / name)

    def _exported(self, folder: Place, name: str) -> Iterator[Mail]:
        """Yield the mail in a file that lies among saved messages.

        Beside saved messages, text without a header is an attachment or a note.
        """
        for mail in read_place(folder / name, self.skip, self.wanted):
            if name.lower().endswith(_SAVED_MAIL):
                yield replace(mail, labels=_labels_beside(folder, name))
            elif mail.source != str(folder / name) or has_header(mail.raw):
                yield mail
            else:
                self.skip(mail.source, "it has no header, and lies among .eml files")

    def _link(self, place: Place) -> Iterator[Mail]:
        target = _real(place.path)
        if any(target.is_relative_to(root) for root in self.roots):
            return
        try:
            # People gather mail in folders of links. We follow those that they made themselves.
            ours = place.path.lstat().st_uid in (0, os.geteuid())
            to_folder = ours and target.is_dir()
        except OSError as error:
            self.skip(str(place), reason_for(error))
            return
        if not ours:
            self.skip(str(place), LINK_OUT)
        elif to_folder:
            self.roots.append(target)
            yield from self.folder(Place(place.path))
        else:
            yield from read_place(Place(place.path), self.skip, self.wanted)


def _labels_beside(folder: Place, name: str) -> tuple[str, ...]:
    try:
        with (folder / labels.proton_file_of(name)).open() as file:
            return labels.proton_labels(streams.read_whole(file, b""))
    except streams.READ_ERRORS:
        return ()


def _is_dbox(place: Place, listing: Listing) -> bool:
    if "dovecot.mailbox.log" in listing.files and "mailboxes" in listing.folders:
        return True
    in_storage = any(name.startswith("dovecot.map.index") for name in listing.files)
    return in_storage or "dbox-Mails" in (*listing.folders, place.path.name)


def _is_bookkeeping_link(name: str) -> bool:
    """Whether a link's name is that of a mail program's own file or folder.

    A link with a leading dot may stand for a Maildir++ folder, so it isn't hidden.
    """
    return not_mail.is_bookkeeping_file(name.removeprefix(".")) or not_mail.is_bookkeeping_folder(
        name
    )


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # unlike Path.resolve, this doesn't raise on a loop


def _ignore(name: str, reason: str) -> None:
    pass
