"""Label the mail in a server's store by its folders: Junk is spam, and read mail elsewhere is ham.

The store may hold any number of accounts, at any depth, in Maildir++, nested Maildirs or mbox
files, or Google's Takeout. No link is followed.
Raises BaleenError if it holds no folder that we can read.
"""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from baleen_core.errors import BaleenError
from baleen_core.store.folder_roles import Role, SpecialUse, is_sent, levels_of, role_of
from baleen_trainer.sources import labels, mbox, pop3, streams
from baleen_trainer.sources.arrival import header_of
from baleen_trainer.sources.containers import Mail, Skip, reason_for
from baleen_trainer.sources.disk import Listing, Place
from baleen_trainer.sources.folders import (
    list_folder,
    maildir_files,
    read_place,
    refuse_specials,
    subfolders,
)
from baleen_trainer.sources.mail import is_folder
from baleen_trainer.sources.preamble import HEAD_BYTES, without_preamble
from baleen_trainer.sources.tally import Tallies, Tally

_MAILDIR_FLAGS = re.compile(r"[:;!_]2,([A-Za-z]*)$")
_MBOX_STATUS = re.compile(rb"^(Status|X-Status|X-Mozilla-Status): *(\w+)", re.MULTILINE)
_MBOX_FLAGS = {(b"Status", "R"): "S", (b"X-Status", "D"): "T", (b"X-Status", "T"): "D"}
_MOZILLA_FLAGS = {0x1: "S", 0x8: "T"}


@dataclass(frozen=True)
class Folder:
    place: Place
    name: str
    role: Role
    listing: Listing | None  # None for an mbox
    is_takeout: bool = False


def read_mailboxes(
    root: Path,
    skip: Skip,
    tell: Callable[[str], None],
    special_use: SpecialUse,
    named_spam: Collection[Path],
) -> Iterator[Mail]:
    """Yield the mail of a store, labelled by its folders.

    `named_spam` are the paths that `--spam` names, which are no ham whatever their names.
    """
    store = _Store(skip, special_use)
    if not (is_folder(root) or store.is_takeout(root)):
        raise BaleenError(f"--mailboxes takes a folder; give {root} to --ham or --spam")
    tallies = Tallies()
    for folder in store.all_folders(root):
        if folder.is_takeout:
            yield from _by_label(folder, tallies, skip)
            continue
        if folder.role is Role.HAM and any(map(folder.place.path.is_relative_to, named_spam)):
            folder = replace(folder, role=Role.NAMED)
        tally = tallies.add_folder(folder.role, folder.name)
        if folder.role in (Role.HAM, Role.SPAM):
            yield from _labelled(folder, tally, skip)
    if not tallies and any(root.iterdir()):
        raise BaleenError(
            f"found no Maildir or mbox in {root}; give folders of messages to --ham and --spam"
        )
    tallies.tell(root, tell)


def read_sent_folders(root: Path, special_use: SpecialUse) -> Iterator[Mail]:
    """The mail in a store's Sent folders, without drafts. What can't be read is passed over."""
    store = _Store(lambda name, reason: None, special_use)
    for folder in store.all_folders(root):
        if folder.is_takeout:
            mails = read_place(folder.place, store.skip)
            yield from (mail for mail in mails if any(is_sent([name]) for name in mail.labels))
        elif folder.role is Role.OWN and is_sent(folder.name.split("/"), special_use):
            files = [folder.place]
            if folder.listing:
                files = maildir_files(folder.place, folder.listing, store.skip)
            yield from (mail for file in files for mail in read_place(file, store.skip))


@dataclass
class _Store:
    skip: Skip
    special_use: SpecialUse

    def all_folders(self, root: Path) -> Iterator[Folder]:
        """The folders below `root`, or the one file of a Takeout."""
        if is_folder(root):
            yield from self.folders(Place(root), None)
        elif self.is_takeout(root):
            yield Folder(Place(root), root.name, Role.HAM, None, is_takeout=True)

    def is_takeout(self, file: Path) -> bool:
        return labels.is_takeout(self.envelope_of(Place(file)))

    def folders(self, place: Place, mailbox: Place | None) -> Iterator[Folder]:
        """Yield the folders at and below `place`. `mailbox` is the account that it is part of."""
        listing = list_folder(place, self.skip)
        if _is_maildir_plus(place, listing):
            mailbox = None
        if listing.is_maildir:
            yield _folder(place, mailbox, listing, self.special_use)
        elif place.steps and place.steps[-1].startswith("."):
            return
        if mailbox is None and _holds_one_account(place, listing):
            mailbox = place
        refuse_specials(place, listing, (mailbox or place).path, self.skip)
        if not listing.is_maildir:
            for name in listing.files:
                if envelope := self.envelope_of(place / name):
                    folder = _folder(place / name, mailbox, None, self.special_use)
                    yield replace(folder, is_takeout=labels.is_takeout(envelope))
        for name in subfolders(listing):
            yield from self.folders(place / name, mailbox)

    def envelope_of(self, place: Place) -> bytes:
        """The first line of an mbox, and nothing of another file."""
        if place.path.suffix.lower() in (".eml", ".patch"):
            return b""
        try:
            with place.open() as file:
                head = file.read(HEAD_BYTES)
                if (blocks := streams.decompress(file, head)) is not None:
                    head = streams.as_stream(blocks).read(HEAD_BYTES)
        except streams.READ_ERRORS as error:
            self.skip(str(place), reason_for(error))
            return b""
        return mbox.split_envelope(without_preamble(head))[0]


def _is_maildir_plus(place: Place, listing: Listing) -> bool:
    """Whether this is the top of a Maildir++, which is an account wherever it lies."""
    name = place.path.name
    dotted = any(folder.startswith(".") for folder in listing.folders)
    account = name == "Maildir" or (dotted and name.islower() and not name.startswith("."))
    return listing.is_maildir and account


def _holds_one_account(place: Place, listing: Listing) -> bool:
    """Whether the names in here are one person's folders, rather than accounts."""
    if listing.is_maildir or (place.steps[-1:] == ("mail",) and listing.files):
        return True
    return any(name.lower() in ("inbox", "inbox.mbox") for name in listing.files + listing.folders)


def _folder(
    place: Place, mailbox: Place | None, listing: Listing | None, special_use: SpecialUse
) -> Folder:
    """Name a Maildir or an mbox, and give it its role. `mailbox` is its account, if known."""
    if mailbox is not None:
        levels = levels_of(place.steps[len(mailbox.steps) :])
        return Folder(place, "/".join(levels), role_of(levels, special_use), listing)
    # With no mailbox around it, this is an account's inbox unless it is named as a folder is.
    steps = place.steps or (place.anchor.absolute().name,)
    name = steps[-2] if steps[-1] == "Maildir" and len(steps) > 1 else steps[-1]
    if steps[-1] == "Maildir" or (name.isascii() and name.islower() and name[0] != "."):
        role = role_of([name])
        if role is Role.HAM and not _special_part(steps):
            return Folder(place, "INBOX", role, listing)
        # The account spam@ may be a trap, a place for reports, or Mr Spam's.
        return Folder(place, name, Role.UNSURE, listing)
    levels = _special_part(steps) or levels_of([name])
    return Folder(place, "/".join(levels), role_of(levels, special_use), listing)


def _special_part(steps: tuple[str, ...]) -> tuple[str, ...]:
    """The levels from the first capitalised Junk, Trash or Sent downward, if there is one."""
    for start, step in enumerate(steps):
        special = role_of(levels_of([step])) in (Role.SPAM, Role.TRASH, Role.OWN)
        if special and not (step.isascii() and step.islower()):
            return levels_of(steps[start:])
    return ()


def _labelled(folder: Folder, tally: Tally, skip: Skip) -> Iterator[Mail]:
    """The mail to learn from one folder of ham or spam, chosen by its flags."""
    spam = tally.role is Role.SPAM
    if folder.listing is None:
        found = (
            mail for mail in read_place(folder.place, skip) if tally.takes(_mbox_flags(mail.raw))
        )
        found = (mail for mail in found if spam or not pop3.is_marked_in_mbox(mail.raw))
    else:
        files = maildir_files(folder.place, folder.listing, skip)
        chosen = [file for file in files if tally.takes(_maildir_flags(file.steps[-1]))]
        if letter := not spam and pop3.maildir_letter(folder.place):
            chosen = [file for file in chosen if letter not in _maildir_flags(file.steps[-1])]
        found = (mail for file in chosen for mail in read_place(file, skip))
    return map(tally.labelled, found)


def _by_label(folder: Folder, tallies: Tallies, skip: Skip) -> Iterator[Mail]:
    """The mail to learn from a Takeout, in which labels stand for folders."""
    seen = set()
    for mail in read_place(folder.place, skip):
        role, label = labels.filed_under(mail.labels or [folder.name])
        tally = tallies[role, label]
        tally.folders += label not in seen
        seen.add(label)
        if role is Role.HAM and labels.is_unread(mail.labels):
            tally.passed_over += 1
        elif role in (Role.HAM, Role.SPAM):
            yield tally.labelled(mail)


def _maildir_flags(name: str) -> str:
    flags = _MAILDIR_FLAGS.search(name)
    return flags[1] if flags else ""


def _mbox_flags(raw: bytes) -> str:
    """Return a message's state in Maildir's letters: Seen, Trashed and Draft."""
    flags = []
    for name, value in _MBOX_STATUS.findall(header_of(raw)):
        if name != b"X-Mozilla-Status":
            flags += [_MBOX_FLAGS.get((name, letter), "") for letter in value.decode()]
        elif re.fullmatch(rb"[0-9a-fA-F]{4}", value):
            flags += [letter for bit, letter in _MOZILLA_FLAGS.items() if int(value, 16) & bit]
    return "".join(flags)
