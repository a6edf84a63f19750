"""The mail at an IMAP URL, labelled by its folders and flags just as a store on disk is.

A mailbox that can't be read to its end raises BaleenError, so nobody goes on with half of it.
But a master user's list goes out of date, so a few of its mailboxes may fail to open at all.
"""

import time
from collections.abc import Callable, Collection, Iterator
from datetime import UTC, date, datetime, timedelta

from tqdm import tqdm

from baleen_core.errors import BaleenError
from baleen_core.settings import Settings
from baleen_core.settings.imap import Url, parse_url
from baleen_core.store.folder_roles import Role
from baleen_core.store.ledger.queue import id_time
from baleen_trainer.sources.arrival import arrival_on_server
from baleen_trainer.sources.imap import UNOPENED
from baleen_trainer.sources.imap.connection import (
    HEADER,
    WHOLE,
    Connection,
    MailboxError,
    open_each,
)
from baleen_trainer.sources.imap.copies import Copy, FolderCopies, MailboxCopies, expire
from baleen_trainer.sources.imap.folders import Folder, folders_at, own_folders
from baleen_trainer.sources.imap.logins import logins_for
from baleen_trainer.sources.mail import Mail, Skip
from baleen_trainer.sources.tally import Tallies, Tally
from baleen_trainer.sources.verdict_ids import verdict_ids

PROGRESS_SECONDS = 30  # between the lines that a log gets in place of a progress bar
MAX_UNOPENED_SHARE = 0.2  # of a master user's mailboxes. One may always be skipped.
_FLAGS = {"S": "SEEN", "T": "DELETED", "D": "DRAFT"}  # by their letters in a Maildir


class Reader:
    """Reads the mailbox at a URL, or for a master user each of its users' in turn."""

    def __init__(self, url: str, settings: Settings, skip: Skip, tell: Callable[[str], None]):
        self._url = parse_url(url)
        self._settings = settings
        self._skip = skip
        self._tell = tell
        self._fetched = self._copied = 0
        self._no_copies = ""  # why some were not kept
        self._told = time.monotonic()

    def labelled(self, named_spam: Collection[str]) -> Iterator[Mail]:
        """The mail as `--mailboxes` takes it. `named_spam` are the URLs that `--spam` names."""
        tallies = Tallies()
        for connection, copies, folder in self._folders():
            role = folder.role
            if role is Role.HAM and self._is_within(connection, folder, named_spam):
                role = Role.NAMED
            tally = tallies.add_folder(role, folder.shown)
            if role in (Role.HAM, Role.SPAM):
                for mail in self._mail(connection, copies, folder, tally):
                    yield tally.labelled(mail)
        tallies.tell(self._url, self._tell)
        self._sum_up()

    def everything(self) -> Iterator[Mail]:
        """All the mail, without labels."""
        for connection, copies, folder in self._folders():
            yield from self._mail(connection, copies, folder)
        self._sum_up()

    def without_junk(self, named_spam: Collection[str] = ()) -> Iterator[Mail]:
        """All the mail, less the Junk and Trash inside what was named."""
        for connection, copies, folder in self._folders():
            is_named = self._url.folder in (folder.name, folder.shown)
            if folder.role in (Role.SPAM, Role.TRASH) and not is_named:
                self._tell(f"Not taken as ham: {folder.shown} in {connection.url}")
            elif not self._is_within(connection, folder, named_spam):
                yield from self._mail(connection, copies, folder)
        self._sum_up()

    def sent_headers(self) -> Iterator[Mail]:
        """The header of each message in the Sent folders."""
        for connection, copies, folder in self._folders():
            if folder.is_sent:
                yield from self._mail(connection, copies, folder, part=HEADER)

    def scanned_as(self, ids: Collection[str]) -> Iterator[Mail]:
        """The messages that carry these ids of Baleen's, and of the others only the header."""
        since = day_before(min(map(id_time, ids)))
        for connection, _, folder in self._folders():
            connection.open(folder.name)
            recent = sorted(connection.search("SINCE", since))
            for found in connection.fetch(recent, self._skip, HEADER):
                whole = [found.uid] if any(one in ids for one in verdict_ids(found.raw)) else []
                for one in [*connection.fetch(whole, self._skip)] or [found]:
                    yield Mail(
                        connection.name_of(one.uid), one.raw, rewritten=connection.is_exchange
                    )

    def _folders(self) -> Iterator[tuple[Connection, MailboxCopies, Folder]]:
        found_any = False
        for connection in self._mailboxes():
            copies = MailboxCopies(self._settings.state_dir, connection.login)
            copies.keep_only([one.name for one in connection.folders()])
            self._no_copies = copies.why_none_is_kept or self._no_copies
            if self._url.folder:
                folders = folders_at(connection, self._url.folder)
            else:
                folders = own_folders(connection, self._settings)
            for folder in folders:
                found_any = True
                yield connection, copies, folder
        if self._url.folder and not found_any:
            raise BaleenError(f"{self._url.account} has no folder {self._url.folder}")
        expire(self._settings.state_dir)

    def _mailboxes(self) -> Iterator[Connection]:
        """The mailboxes that can be opened. Raise BaleenError if too many can't."""
        logins, unopened = logins_for(self._url, self._settings), []

        def failed(url: Url, error: MailboxError) -> None:
            if len(logins) == 1:
                raise error
            unopened.append(url)
            if len(unopened) > max(1, MAX_UNOPENED_SHARE * len(logins)):
                raise BaleenError(
                    f"gave up on {self._url}, as too many of its {len(logins):,} mailboxes "
                    f"can't be opened: {error}"
                )
            self._tell(str(error))
            self._skip(str(url), UNOPENED)

        return open_each(logins, self._tell, failed)

    def _is_within(self, connection: Connection, folder: Folder, urls: Collection[str]) -> bool:
        def covers(url: Url) -> bool:
            names = (f"{folder.shown}/", f"{folder.name}/")
            below = bool(url.folder) and any(name.startswith(f"{url.folder}/") for name in names)
            return below and url != self._url and url.account in (connection.url, self._url.account)

        return any(covers(parse_url(url)) for url in urls)

    def _mail(
        self,
        connection: Connection,
        mailbox: MailboxCopies,
        folder: Folder,
        tally: Tally | None = None,
        part: str = WHOLE,
    ) -> Iterator[Mail]:
        """A folder's mail in order of UID. With a `tally`, only what that takes by its flags."""
        copies = mailbox.of(folder.name, connection.open(folder.name), part)
        present = connection.search("ALL")
        uids = sorted(present)
        if tally and uids:
            marked = {letter: connection.search(flag) for letter, flag in _FLAGS.items()}
            marked["S"] -= connection.moved_for_pop3()
            uids = [u for u in uids if tally.takes([f for f in marked if u in marked[f]])]
        where = str(connection.url._replace(folder=folder.shown))
        if copies:
            found = self._copies(connection, copies, uids, copies.keep_only(present), part)
        else:
            found = self._fetch(connection, None, uids, part)
        rewritten = connection.is_exchange
        for uid, (raw, arrival) in found:
            name = f"{where}/;UID={uid}"
            yield Mail(name, raw, arrival=arrival, folder=where, rewritten=rewritten)
        if copies and copies.is_full:
            self._no_copies = f"the disk of {self._settings.state_dir} is nearly full"

    def _copies(
        self,
        connection: Connection,
        copies: FolderCopies,
        uids: list[int],
        kept: set[int],
        part: str,
    ) -> Iterator[tuple[int, Copy]]:
        """Each message, from its copy if there is one, and otherwise from the server."""
        new = [uid for uid in uids if uid not in kept]
        fetched = self._fetch(connection, copies, new, part)
        upcoming = None
        for uid in uids:
            if uid not in kept:
                upcoming = upcoming or next(fetched, None)
                if upcoming and upcoming[0] == uid:  # If not, this one has just been deleted.
                    yield upcoming
                    upcoming = None
            elif copy := copies.get(uid):
                self._copied += 1
                yield uid, copy
            else:
                yield from self._fetch(connection, copies, [uid], part)

    def _fetch(
        self, connection: Connection, copies: FolderCopies | None, uids: list[int], part: str
    ) -> Iterator[tuple[int, Copy]]:
        title = f"Fetching from {connection.url}"
        with tqdm(None, title, len(uids), False, unit=" messages", disable=None, delay=1) as bar:
            for count, found in enumerate(connection.fetch(uids, self._skip, part), start=1):
                copy = Copy(found.raw, arrival_on_server(found.raw, found.stored))
                if copies:
                    copies.put(found.uid, copy)
                self._fetched += 1
                bar.update()
                if bar.disable and time.monotonic() - self._told > PROGRESS_SECONDS:
                    self._tell(f"{title}: {count:,} of {len(uids):,} in this folder")
                    self._told = time.monotonic()
                yield found.uid, copy

    def _sum_up(self) -> None:
        """Tell how many messages were fetched, and how many came from copies."""
        line = f"Fetched {self._fetched:,} messages from {self._url}, and had {self._copied:,}."
        if self._no_copies:
            line += f" The next run must fetch them again, as {self._no_copies}."
        self._tell(line)


def day_before(moment: float) -> date:
    """A day for SINCE that covers this moment, in whatever time zone the server has."""
    return datetime.fromtimestamp(moment, UTC).date() - timedelta(days=1)
