"""From a URL to the mailboxes that it stands for, and the secret that opens each.

A model records only URLs. How to log in comes from the command line, the settings, or what
`baleen train` noted in the state directory. A secret is read when it is needed, and never stored.
"""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import webencodings
from msgspec.structs import replace

from baleen_core.errors import BaleenError
from baleen_core.files import write_atomically
from baleen_core.settings import Settings, list_files
from baleen_core.settings.imap import ImapAccount, Url, parse_url

NOTED = "imap-logins.json"
TOKEN_SECONDS = 60
MAX_SECRET_BYTES = 64 << 10


class _Noted(ImapAccount, frozen=True):
    """An account that `note` wrote into the state directory."""

    writer: int = 0  # the uid of whoever noted it


class Secret:
    """An account's password or token. All the mailboxes that it opens share one reading of it."""

    def __init__(self, account: ImapAccount) -> None:
        self._account = account
        self.known = ""

    def read(self) -> str:
        if not self.known:
            command = self._account.token_command
            self.known = _token(command) if command else _password(self._account)
        return self.known


@dataclass(frozen=True)
class Login:
    """One user's mailbox, and the account that opens it, which may be a master user's."""

    url: Url
    account: ImapAccount
    secret: Secret


def logins_for(url: Url, settings: Settings, *, for_reports: bool = False) -> list[Login]:
    """The mailboxes that a URL stands for: several if it names an account with a `users_file`.

    Reports are read from the account itself.
    """
    ca_file = None
    for known in (settings.imap, noted(settings.state_dir)):
        same = [one for one in known if parse_url(one.url).account == url.account]
        # The command line comes first, and may give just one of these.
        ca_file = ca_file or next((one.ca_file for one in same if one.ca_file), None)
        users_file = next(
            (one.users_file for one in same if one.users_file and not for_reports), None
        )
        for one in same:
            if one.password_file or one.token_command:
                own = replace(one, url=str(url.account), reports=None)
                return _mailboxes(replace(own, ca_file=ca_file, users_file=users_file), url)
        for master in known:
            if master.users_file and parse_url(master.url)._replace(user=url.user) == url.account:
                return [Login(url, master, Secret(master))]
    raise BaleenError(
        f"there is no password for {url.account}: give --password-file, or add the account to "
        "the settings"
    )


def _mailboxes(account: ImapAccount, url: Url) -> list[Login]:
    secret, users = Secret(account), _users(account.users_file) if account.users_file else []
    return [Login(url._replace(user=user), account, secret) for user in users or [url.user]]


def _users(path: Path) -> list[str]:
    try:
        lines = list(list_files.lines(path))
    except OSError as error:
        raise BaleenError(f"cannot read {path}: {error.strerror}") from error
    for number, user in lines:
        if not user.isprintable() or any(mark in user for mark in ' ,;:"\ufffd'):
            raise BaleenError(f"{path}:{number}: expected one user's name, in UTF-8")
    if not lines:
        raise BaleenError(f"{path} names no user")
    return list(dict.fromkeys(user for _, user in lines))


def _password(account: ImapAccount) -> str:
    if (path := account.password_file) is None:
        raise BaleenError(f"{account.url} needs a `password_file` or a `token_command`")
    try:
        with path.open("rb") as file:
            owner = os.fstat(file.fileno()).st_uid
            if isinstance(account, _Noted) and account.writer not in (0, owner):
                raise BaleenError(f"name the password file of {account.url} in the settings")
            return _one_line(file.read(MAX_SECRET_BYTES), f"the password file {path}")
    except OSError as error:
        raise BaleenError(f"cannot read the password file {path}: {error.strerror}") from error


def _token(command: Sequence[str]) -> str:
    """Run the command that prints a token.

    Its arguments and output may hold secrets, so no error quotes them.
    """
    name = f"the token command {command[0]}"
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=TOKEN_SECONDS
        )
    except OSError as error:
        raise BaleenError(f"cannot run {name}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise BaleenError(f"{name} took over {TOKEN_SECONDS} seconds") from None
    if done.returncode:
        raise BaleenError(f"{name} ended with status {done.returncode}; run it to see why")
    return _one_line(done.stdout, f"the output of {name}").strip()


def _one_line(data: bytes, name: str) -> str:
    """The only line of a secret. Spaces are kept, since a password may end with one."""
    text: str = webencodings.decode(data, "utf-8")[0]
    lines = [line for line in re.split(r"[\r\n]", text) if line.strip()]
    if len(lines) != 1 or "\0" in text or "\ufffd" in text:
        raise BaleenError(f"{name} must be just one line of UTF-8 text")
    return lines[0]


def note(state_dir: Path, accounts: Sequence[ImapAccount]) -> None:
    """Note where these accounts' passwords are, for the timers. It replaces the last note."""
    plain = [ImapAccount(one.url, one.password_file, ca_file=one.ca_file) for one in accounts]
    if plain:
        write_atomically(state_dir / NOTED, msgspec.json.encode(plain, enc_hook=str))


def noted(state_dir: Path) -> list[ImapAccount]:
    """The accounts that `note` was given.

    The timers can read any file, and the daemon can write here. So a note names no command, and
    unless root wrote it, it opens only a password file that belongs to its writer.
    """
    try:
        with (state_dir / NOTED).open("rb") as file:
            writer = os.fstat(file.fileno()).st_uid
            accounts = msgspec.json.decode(
                file.read(), type=list[ImapAccount], dec_hook=lambda _, text: Path(text)
            )
    except (OSError, msgspec.DecodeError):
        return []
    return [_Noted(a.url, a.password_file, ca_file=a.ca_file, writer=writer) for a in accounts]
