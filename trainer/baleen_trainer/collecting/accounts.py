"""One round of all the site's accounts. If one mailbox can't be read, the others still are."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from baleen_core.errors import BaleenError
from baleen_core.settings import Settings
from baleen_core.settings.imap import Url
from baleen_core.store.directory import as_owner, locked, prepare
from baleen_trainer.collecting import mailboxes, report_folders, state
from baleen_trainer.site.sources import watched_accounts
from baleen_trainer.sources.imap.connection import Connection, MailboxError, open_each
from baleen_trainer.sources.imap.folders import report_url
from baleen_trainer.sources.imap.logins import logins_for

Collect = Callable[[Connection], Counter[str]]


def collect_all(settings: Settings, tell: Callable[[str], None]) -> tuple[Counter[str], list[str]]:
    """Count what was reported as "ham" and "spam", or "ignored". Also return the errors."""
    counts: Counter[str] = Counter()
    errors: list[str] = []
    if not (tasks := list(_tasks(settings))):
        return counts, errors
    prepare(settings.state_dir)
    with contextlib.ExitStack() as stack:
        with as_owner(settings.state_dir):
            stack.enter_context(locked(settings.state_dir / "collect.lock"))
        for url, collect in tasks:
            try:
                logins = logins_for(url, settings, for_reports=bool(url.folder))
                for connection in open_each(logins, tell, lambda _, why: errors.append(str(why))):
                    try:
                        counts += collect(connection)
                    except MailboxError as error:
                        errors.append(str(error))
            except BaleenError as error:  # It would be the same for the account's other users.
                errors.append(str(error))
        state.expire(settings.state_dir, settings.ledger.retention_days)
    return counts, errors


def _tasks(settings: Settings) -> Iterator[tuple[Url, Collect]]:
    for url in watched_accounts(settings):
        yield url, partial(mailboxes.collect, settings=settings)
    # If one round finds a message in both folders, the later report stands, and so it is wanted.
    for label, spam in (("spam", True), ("ham", False)):
        for url in (report_url(one.url) for one in settings.imap if one.reports == label):
            yield url, partial(report_folders.collect, url=url, settings=settings, spam=spam)
