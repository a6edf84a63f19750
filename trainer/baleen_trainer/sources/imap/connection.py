"""A read-only session with one mailbox: verified TLS, and a new connection when one is cut.

Folders are opened with EXAMINE and mail is fetched with PEEK, so not even a flag changes. Every
failure is a BaleenError that names the mailbox and never holds the secret.
"""

import base64
import contextlib
import imaplib
import ipaddress
import re
import ssl
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from imapclient import IMAPClient
from imapclient.exceptions import LoginError

from baleen_core.errors import BaleenError
from baleen_core.settings.imap import Url, parse_url
from baleen_trainer.sources import pop3, streams
from baleen_trainer.sources.imap.logins import Login
from baleen_trainer.sources.mail import BATCH_BYTES, BATCH_MESSAGES, Skip

TIMEOUT_SECONDS = 120  # for which the server may be silent
PAUSES = (1, 5, 20)  # Seconds before each new attempt at a command that was cut off.
MAX_BACKOFF = 600  # Seconds that we wait for a server that says it is throttling us.
MAX_REFUSED = 20  # If it withholds more messages than this, the mailbox counts as unreadable.
MAX_FAILED_LOGINS = 5  # A wrong master password, tried for every user, would get this host banned.
WHOLE, HEADER = "", "HEADER"  # the parts of a message that can be fetched
_BACKOFF = re.compile(r"Suggested Backoff Time: (\d{1,9}) milliseconds")  # as Microsoft 365 says
_FAILURES = (OSError, imaplib.IMAP4.error, ValueError, LookupError)

# A search is answered in one line, and imaplib's limit would end at some 140,000 messages.
imaplib._MAXLINE = 64 << 20  # type: ignore[attr-defined]

Result = TypeVar("Result")


class MailboxError(BaleenError):
    """The server is there, but this mailbox can't be read. Others on it perhaps can."""


class _Refusal(MailboxError):
    """The server said no to a command."""


class Listed(NamedTuple):
    name: str
    delimiter: str
    flags: frozenset[str]  # in lower case, without the backslash
    personal: bool  # It is neither shared nor another user's.


class Status(NamedTuple):
    validity: int  # UIDVALIDITY: when it changes, the folder's UIDs mean other messages.
    next: int  # UIDNEXT: the UID that the next message to arrive will get


class Fetched(NamedTuple):
    uid: int
    raw: bytes  # with LF line ends, as on disk
    stored: float  # INTERNALDATE, or 0


class Connection:
    """A session with one mailbox, for use in a `with`. `tell` gets a line on each interruption."""

    def __init__(self, login: Login, tell: Callable[[str], None]) -> None:
        self.url = login.url.account
        self.login = login
        self._tell = tell
        self._client: Any = None
        self._folder, self._validity = "", 0
        self._keywords: Sequence[bytes] = ()
        self._refused = 0
        self._listed: list[Listed] = []

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._client and not failure:
            with contextlib.suppress(*_FAILURES):
                self._client.logout()
        self._hang_up()

    @property
    def is_exchange(self) -> bool:
        return b"Microsoft Exchange" in self._ask(lambda client: client.welcome)

    def folders(self) -> list[Listed]:
        """The folders that can hold mail, in order of name."""

        def ask(client: Any) -> list[Listed]:
            spaces = client.namespace() if client.has_capability("NAMESPACE") else (None,)
            foreign = tuple(prefix for space in spaces[1:] for prefix, _ in space or () if prefix)
            found = []
            for flags, delimiter, name in client.list_folders():
                named = frozenset(flag.decode().lower().lstrip("\\") for flag in flags)
                between = (delimiter or b"/").decode()
                if named.isdisjoint({"noselect", "nonexistent"}):
                    personal = not (name + between).startswith(foreign)
                    found.append(Listed(name, between, named, personal))
            return sorted(found)

        self._listed = self._listed or self._ask(ask)
        return self._listed

    def status(self, folder: str) -> Status:
        def ask(client: Any) -> Status:
            found = client.folder_status(folder, ["UIDVALIDITY", "UIDNEXT"])
            return Status(found[b"UIDVALIDITY"], found[b"UIDNEXT"])

        return self._ask(ask)

    def open(self, folder: str) -> int:
        """Make this the folder that `search` and `fetch` work on, and return its UIDVALIDITY."""
        self._folder, self._validity = folder, 0
        self._validity = self._ask(lambda _: self._examine(folder))
        return self._validity

    def search(self, *criteria: object) -> set[int]:
        return set(self._ask(lambda client: client.search(list(criteria))))

    def moved_for_pop3(self) -> set[int]:
        """The flagged mail that was put in the inbox only because a POP3 client sees no Junk."""
        return self.search("KEYWORD", pop3.KEYWORD) if pop3.KEYWORD in self._keywords else set()

    def fetch(self, uids: Sequence[int], skip: Skip, part: str = WHOLE) -> Iterator[Fetched]:
        """These messages in order, less any that have just been deleted. Few are held at a time."""
        for start in range(0, len(uids), BATCH_MESSAGES):
            lot = uids[start : start + BATCH_MESSAGES]
            for batch in self._by_size(lot, skip) if part == WHOLE else [lot]:
                found = self._fetch(batch, f"BODY.PEEK[{part}]", "INTERNALDATE")
                for uid in batch:
                    answer = found.pop(uid, {})
                    raw, stored = answer.get(f"BODY[{part}]".encode()), answer.get(b"INTERNALDATE")
                    if isinstance(raw, bytes):
                        moment = stored.timestamp() if stored else 0
                        yield Fetched(uid, raw.replace(b"\r\n", b"\n"), moment)
                    elif self.search("UID", uid):
                        self._note_refusal(uid, skip)

    def name_of(self, uid: int) -> str:
        """A message in the open folder, as RFC 5092 names it."""
        return f"{self.url._replace(folder=self._folder)}/;UID={uid}"

    def _by_size(self, uids: Sequence[int], skip: Skip) -> Iterator[list[int]]:
        sizes = self._fetch(uids, "RFC822.SIZE")
        batch: list[int] = []
        total = 0
        for uid in uids:
            size = sizes.get(uid, {}).get(b"RFC822.SIZE") or 0
            if size > streams.MAX_FILE_BYTES:
                skip(self.name_of(uid), streams.too_large())
                continue
            if batch and total + size > BATCH_BYTES:
                yield batch
                batch, total = [], 0
            batch.append(uid)
            total += size
        yield batch

    def _fetch(self, uids: Sequence[int], *items: str) -> dict[int, dict[bytes, Any]]:
        """Fetch these items of each message that the server gives out.

        It may refuse a whole batch for the sake of one message, so a refused batch is halved.
        """
        try:
            return dict(self._ask(lambda client: client.fetch(uids, items)))
        except _Refusal:
            half = len(uids) // 2
            if not half:
                return {}
            return self._fetch(uids[:half], *items) | self._fetch(uids[half:], *items)

    def _note_refusal(self, uid: int, skip: Skip) -> None:
        self._refused += 1
        if self._refused > MAX_REFUSED:
            raise MailboxError(
                f"cannot read {self.url}: the server withholds over {MAX_REFUSED} messages, "
                f"such as {self.name_of(uid)}"
            )
        skip(self.name_of(uid), "the server does not give it out")

    def _ask(self, command: Callable[[Any], Result]) -> Result:
        """Run a command. If a working connection breaks, wait, connect again, and repeat it."""
        pauses, worked = iter(PAUSES), self._client is not None
        while True:
            try:
                if self._client is None:
                    self._connect()
                return command(self._client)
            except _FAILURES as error:
                said = self._without_secret(error)
                throttled = _BACKOFF.search(said)
                if not (throttled or isinstance(error, OSError | imaplib.IMAP4.abort)):
                    where = self.url._replace(folder=self._folder)
                    raise _Refusal(f"cannot read {where}: the server says: {said}") from None
                self._hang_up()
                pause = next(pauses, None) if worked or throttled else None
                if throttled and pause is not None:
                    pause = int(throttled[1]) // 1000 + 1
                if pause is None or pause > MAX_BACKOFF:
                    if worked:
                        raise MailboxError(f"lost the connection to {self.url}: {said}") from None
                    raise BaleenError(f"cannot reach {self.url}: {said}") from None
                self._tell(f"{self.url} broke off ({said}); going on in {pause} s")
                time.sleep(pause)

    def _connect(self) -> None:
        try:
            self._open_securely()
            self._log_in()
            if self._validity and self._examine(self._folder) != self._validity:
                raise MailboxError(f"{self.url} renumbered {self._folder} meanwhile; try again")
        except BaseException:
            self._hang_up()
            raise

    def _examine(self, folder: str) -> int:
        found = self._client.select_folder(folder, readonly=True)
        self._keywords = found.get(b"FLAGS", ())
        return int(found[b"UIDVALIDITY"])

    def _open_securely(self) -> None:
        url, ca_file = self.url, self.login.account.ca_file
        try:
            context = ssl.create_default_context(cafile=ca_file)
        except OSError as error:
            raise BaleenError(f"cannot use the certificates in {ca_file}: {error}") from error
        try:
            at_once = url.scheme == "imaps"
            self._client = IMAPClient(
                url.host, url.port, ssl=at_once, ssl_context=context, timeout=TIMEOUT_SECONDS
            )
            self._client.normalise_times = False
            if at_once:
                return
            if self._client.has_capability("STARTTLS"):
                self._client.starttls(context)
            elif not is_loopback(self._client.socket().getpeername()[0]):
                raise BaleenError(f"{url} offers no STARTTLS, so no password was sent to it")
        except ssl.SSLCertVerificationError as error:
            raise BaleenError(
                f"cannot trust the certificate of {url}: {error.verify_message.rstrip('.')}. If a "
                "private authority signed it, name that with --ca-file or the setting `ca_file`"
            ) from None

    def _log_in(self) -> None:
        account, secret = self.login.account, self.login.secret
        user, own = self.url.user, parse_url(account.url).user
        may_have_expired = bool(secret.known and account.token_command)
        try:
            if account.token_command:
                self._client.oauth2_login(user, secret.read())
            elif user != own or self._client.has_capability("AUTH=PLAIN"):
                self._client.plain_login(own, secret.read(), user if user != own else None)
            else:
                self._client.login(user, secret.read())
        except LoginError as error:
            # The library reports a cut connection and throttling as a failed login too.
            if isinstance(error.__context__, imaplib.IMAP4.abort) or _BACKOFF.search(str(error)):
                raise imaplib.IMAP4.abort(str(error)) from None
            if not may_have_expired:
                said = self._without_secret(error)
                raise MailboxError(f"{self.url} refused the login: {said}") from None
            secret.known = ""
            self._log_in()

    def _without_secret(self, error: Exception) -> str:
        """What went wrong. A server may quote what it was sent, plainly or in base64."""
        said = getattr(error, "strerror", None) or str(error)
        if secret := self.login.secret.known:
            escaped = secret.replace("\\", "\\\\").replace('"', '\\"')
            for form in (repr(escaped)[1:-1], repr(secret)[1:-1], escaped, secret):
                said = said.replace(form, "...")
            said = re.sub(r"[A-Za-z0-9+/]{8,}=*", lambda word: _unless_in(word[0], secret), said)
        return said[:300]

    def _hang_up(self) -> None:
        if self._client:
            with contextlib.suppress(*_FAILURES):
                self._client.shutdown()
        self._client = None


def open_each(
    logins: Sequence[Login],
    tell: Callable[[str], None],
    failed: Callable[[Url, MailboxError], None],
) -> Iterator[Connection]:
    """Open an account's mailboxes in turn. Each that can't be opened goes to `failed`."""
    any_opened = False
    for tried, login in enumerate(logins):
        if tried == MAX_FAILED_LOGINS and not any_opened:
            raise BaleenError(
                f"gave up on {login.account.url}, whose first {tried} mailboxes failed"
            )
        with Connection(login, tell) as connection:
            try:
                connection.folders()
            except MailboxError as error:
                failed(connection.url, error)
                continue
            any_opened = True
            yield connection


def is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


def _unless_in(word: str, secret: str) -> str:
    """The word, unless it is the start of a login in base64."""
    decoded = base64.b64decode(word.rstrip("=")[: len(word.rstrip("=")) // 4 * 4])
    return "..." if secret.encode()[:4] in decoded else word
