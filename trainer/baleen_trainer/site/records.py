"""Joining stored mail, by its id, to the facts that the daemon recorded with its verdict.

Mail without a record is left as it is. So is all mail if the ledger is missing or can't be read,
which is said once. The database library is imported only when some message has an id.
"""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from baleen_core.errors import BaleenError
from baleen_core.message import header
from baleen_core.settings import Settings
from baleen_core.store.ledger.queue import SETTLE_SECONDS, claimed_id, id_time
from baleen_core.terminal import print_notice
from baleen_core.verdict_fields import ID
from baleen_trainer.sources.mail import Mail, batches

if TYPE_CHECKING:
    from baleen_trainer.site.access import Site

_POLL_SECONDS = 0.2
_ID_FIELD = f"{ID}:".encode()


def with_records(mails: Iterable[Mail], settings: Callable[[], Settings]) -> Iterator[Mail]:
    """The same mail in the same order, with `facts` where the ledger has them.

    The settings are read only if needed, since they may be closed to whoever checks a message.
    """
    with contextlib.ExitStack() as stack:
        site, usable = None, True
        for batch in batches(mails):
            claims = {at: claim for at, mail in enumerate(batch) if (claim := _claim(mail.raw))}
            if claims and usable:
                try:
                    site = site or _open(settings(), stack)
                    if site:
                        _join(batch, claims, site)
                except (BaleenError, OSError) as error:
                    usable = False
                    note = f"Without the daemon's records, some scores may differ: {error}"
                    print_notice(note)
            yield from batch


def _claim(raw: bytes) -> tuple[str, bytes] | None:
    if _ID_FIELD not in raw:
        return None
    fields, body = header.split(raw)
    return (verdict_id, body) if (verdict_id := claimed_id(fields)) else None


def _open(settings: Settings, stack: contextlib.ExitStack) -> "Site | None":
    from baleen_trainer.site.access import Site, has_ledger

    if not has_ledger(settings.state_dir, settings.ledger):
        return None
    return stack.enter_context(contextlib.closing(Site(settings.state_dir, settings.ledger)))


def _join(batch: list[Mail], claims: dict[int, tuple[str, bytes]], site: "Site") -> None:
    while claims:
        for at, facts in zip(claims, site.recorded_facts(list(claims.values())), strict=True):
            batch[at] = replace(batch[at], facts=facts)
        claims = {
            at: claim
            for at, claim in claims.items()
            if batch[at].facts is None and 0 <= time.time() - id_time(claim[0]) < SETTLE_SECONDS
        }
        time.sleep(_POLL_SECONDS if claims else 0)
