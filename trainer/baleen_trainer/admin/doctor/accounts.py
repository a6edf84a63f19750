"""Checking that Baleen can log in to each IMAP account, finds Junk, and has looked at it lately."""

import contextlib
import shlex
import time
from collections.abc import Iterator

from baleen_core.errors import BaleenError
from baleen_core.settings import Settings
from baleen_core.settings.imap import ImapAccount, Url, parse_url
from baleen_core.store.folder_roles import Role
from baleen_trainer.admin.doctor import host
from baleen_trainer.admin.doctor.findings import AS_ROOT, Finding, ok, problem, warning
from baleen_trainer.collecting import TIMER, state
from baleen_trainer.collecting.mailboxes import Snapshot
from baleen_trainer.site.sources import watched_accounts
from baleen_trainer.sources.imap.connection import Connection
from baleen_trainer.sources.imap.folders import folder_named, own_folders, report_url
from baleen_trainer.sources.imap.logins import Login, logins_for

STALE_SECONDS = 3600
MAX_TRIED = 10  # of a master user's mailboxes. `baleen collect` tries them all.
# What the units can't see.
HIDDEN = """/tmp /var/tmp /root/.ssh /etc/ssh /etc/ssl/private /etc/letsencrypt /etc/dovecot
    /etc/postfix /etc/dkimkeys""".split()


def check(settings: Settings) -> Iterator[Finding]:
    watched = [parse_url(one.url) for one in settings.imap if not one.reports]
    with contextlib.suppress(BaleenError, OSError):  # The models may be closed to this account.
        # A fleet shares its model, but only one host need be able to read that model's sources.
        watched = watched if settings.ledger.url else watched_accounts(settings)
    for_reports = [report_url(one.url) for one in settings.imap if one.reports]
    for url in (*watched, *for_reports):
        try:
            logins = logins_for(url, settings, for_reports=bool(url.folder))
            yield from _files(logins[0].account)
            yield from _mailboxes(url, logins, settings)
            yield from _last_looks(url, logins, settings)
        except BaleenError as error:
            yield problem(str(error), "see docs/gateway.md" if host.is_root() else AS_ROOT)


def _files(account: ImapAccount) -> Iterator[Finding]:
    for path in filter(None, (account.password_file, account.ca_file, account.users_file)):
        if any(map(path.resolve().is_relative_to, HIDDEN)):
            yield warning(f"the systemd units can't see {path}", "put it in /etc/baleen")
    if (file := account.password_file) and file.exists() and file.stat().st_mode & 0o044:
        mend = f"chmod 600 {shlex.quote(str(file))}"
        yield warning(f"others can read the password in {host.described(file)}", mend)


def _mailboxes(url: Url, logins: list[Login], settings: Settings) -> Iterator[Finding]:
    without_junk = []
    for login in logins[:MAX_TRIED]:
        with Connection(login, lambda line: None) as connection:
            if url.folder:
                connection.open(folder_named(connection, url.folder).name)
            elif all(one.role is not Role.SPAM for one in own_folders(connection, settings)):
                without_junk.append(login.url)
    tried = f", with {len(logins[:MAX_TRIED])} of its {len(logins):,} mailboxes tried"
    yield ok(f"{url} can be read{tried if logins[0].account.users_file else ''}")
    if without_junk:
        mend = "give it a folder named Junk, or flag its spam folder as \\Junk on the server"
        yield warning(f"{without_junk[0]} has no Junk folder", mend)


def _last_looks(url: Url, logins: list[Login], settings: Settings) -> Iterator[Finding]:
    now = time.time()
    for login in logins:
        if now - state.last_saved(settings.state_dir, login.url) > STALE_SECONDS:
            yield warning(
                f"this host has not looked for corrections in {login.url} within the last hour",
                f"run `baleen collect` to see any error, and `systemctl enable --now {TIMER}`",
            )
            break
    for login in [] if url.folder else logins:
        look = state.load(settings.state_dir, login.url, Snapshot) or Snapshot()
        if not look.history.is_filed_by_verdict("junk", now):
            yield warning(
                f"flagged mail was lately delivered outside Junk in {login.url}",
                "have that server file mail with X-Spam: Yes in Junk; see docs/gateway.md",
            )
            break
