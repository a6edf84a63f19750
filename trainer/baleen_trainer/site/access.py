"""The ledger and the store as a command sees them, whether or not the daemon is running.

Root's rights are set aside during each call and only then, so the caller can still read mail.
"""

import contextlib
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from baleen_core.errors import BaleenError
from baleen_core.memory.effects import Effect
from baleen_core.memory.entries import Store
from baleen_core.memory.writer import Memory
from baleen_core.outbound.account import Suspicion
from baleen_core.outbound.watch import Watch
from baleen_core.sender.facts import Facts
from baleen_core.settings import Settings
from baleen_core.settings.storage import LedgerSettings, MemorySettings
from baleen_core.store.directory import prepare
from baleen_core.store.fleet import Fleet
from baleen_core.store.ledger import audits, reports, verdicts, window
from baleen_core.store.ledger.counts import Window
from baleen_core.store.ledger.database import FILE_NAME, Database, LedgerError
from baleen_core.store.ledger.queue import SETTLE_SECONDS
from baleen_core.store.ledger.reports import ReportedMail
from baleen_core.store.models import ModelStore
from baleen_core.terminal import print_notice
from baleen_trainer.periods import Period
from baleen_trainer.site.figures import Figures, count_figures

_POLL_SECONDS = 0.2
_TEXTS_AT_ONCE = 32


class Site:
    def __init__(self, state_dir: Path, settings: LedgerSettings) -> None:
        if not state_dir.is_dir():
            raise BaleenError(f"there is no state directory {state_dir}")
        self.models = ModelStore(state_dir)
        self._database = Database(state_dir, settings)
        self._access = self._database.for_command
        self._memory = Memory(self._database)

    def catch_up(self) -> None:
        """Take in the waiting reports, as the daemon would. Only the daemon prunes."""
        with self._access() as database:
            prepare(database.state_dir)
            deadline = time.monotonic() + SETTLE_SECONDS + 1
            while (intake := reports.take_in(database, self._memory.note_reports)).left:
                if not intake.taken:  # Their verdicts are still on the way.
                    if time.monotonic() > deadline:
                        break
                    time.sleep(_POLL_SECONDS)
            reports.match_late(database)

    def sync_model(self) -> None:
        """Bring this host and its fleet, if it has one, to the same model."""
        with self._access() as database:
            Fleet(database).sync()

    def try_sync_model(self) -> bool:
        """Sync if the database is up. If it is down, the daemon passes a change on later."""
        try:
            self.sync_model()
        except LedgerError as error:
            print_notice(f"{error}; other hosts follow when it is back")
            return False
        return True

    def window(self) -> Window:
        with self._access() as database:
            return window.count_window(database)

    def figures(self, period: Period) -> Figures:
        with self._access() as database:
            return count_figures(database, period)

    def reported_mail(self) -> Iterator[ReportedMail]:
        """Yield each reported or audited message once, oldest first. Ham wins over spam.

        The texts are read a few at a time, and no transaction stays open in between.
        """
        with self._access() as database:
            reported = reports.reported_mail(database, self._memory.site_wide_reporters)
        for start in range(0, len(reported), _TEXTS_AT_ONCE):
            with self._access() as database:
                batch = reports.with_texts(database, reported[start : start + _TEXTS_AT_ONCE])
            yield from batch

    def recorded_facts(self, claims: Sequence[tuple[str, bytes]]) -> list[Facts | None]:
        """Return the facts that the daemon recorded for each id and body, where it has them."""
        with self._access() as database, database.reading() as connection:
            return verdicts.recorded_facts(database, connection, claims)

    def memory_effects(self) -> list[Effect]:
        with self._access():
            return self._memory.effects()

    def forget(self, name: str) -> int:
        with self._access():
            return self._memory.forget(name)

    def suspects(self, settings: Settings) -> dict[str, Suspicion]:
        with self._access() as database:
            return Watch(database, self._memory, settings).suspects()

    def clear(self, settings: Settings, login: str, *, wanted: bool) -> bool:
        with self._access() as database:
            return Watch(database, self._memory, settings).clear(login, wanted=wanted)

    @contextlib.contextmanager
    def remembering(self, settings: MemorySettings) -> Iterator[Store]:
        """Change the site's memory. Reports wait meanwhile, so read any mail beforehand."""
        with self._access():
            self._memory.configure(settings)
            with self._memory.editing() as store:
                yield store

    def draw(self, count: int, *, again: bool = False) -> list[audits.Drawn]:
        """Return the next flagged messages to audit or, `again`, those left unreviewed."""
        with self._access() as database:
            return audits.draw(database, count, again=again)

    def is_same_message(self, drawn: audits.Drawn, raw: bytes) -> bool:
        return audits.is_same_message(self._database, drawn, raw)

    def record_review(self, drawn: audits.Drawn, raw: bytes, *, wanted: bool) -> None:
        with self._access() as database:
            audits.record_review(database, drawn, raw, wanted=wanted)

    def record_unreviewed(self, drawn: audits.Drawn) -> None:
        with self._access() as database:
            audits.record_unreviewed(database, drawn)

    def close(self) -> None:
        with self._access() as database:
            database.close()


def has_ledger(state_dir: Path, settings: LedgerSettings) -> bool:
    """Tell whether there is a ledger to read, without making one."""
    return settings.url is not None or (state_dir / FILE_NAME).exists()


@contextlib.contextmanager
def open_site(state_dir: Path, settings: LedgerSettings) -> Iterator[Site]:
    """Give an up-to-date site. A model promoted meanwhile goes to the fleet at the end."""
    with contextlib.closing(Site(state_dir, settings)) as site:
        site.catch_up()
        site.sync_model()
        yield site
        site.try_sync_model()
