"""The watch on logins, as the daemon's ledger process and the commands use it.

Every change is made while this host holds memory's lock, so the hosts of a fleet count one after
the other, into the same accounts. Each host copies the list of suspects to a file for its workers.
"""

import logging
import time
from collections.abc import Sequence

from baleen_core.days import day_of
from baleen_core.memory.notes import Note, Submitted
from baleen_core.memory.writer import Memory
from baleen_core.outbound import habit, suspects
from baleen_core.outbound.account import Account, Suspicion
from baleen_core.outbound.counting import Batch
from baleen_core.outbound.records import Records
from baleen_core.settings import Settings
from baleen_core.store.directory import locked
from baleen_core.store.ledger.database import Database

log = logging.getLogger(__name__)


class Watch:
    """Counts logins' mail, and lists and clears the suspects."""

    def __init__(self, database: Database, memory: Memory, settings: Settings) -> None:
        self._database, self._memory, self._settings = database, memory, settings
        self._exempt = set(map(suspects.login_name, settings.outbound.exempt))

    def note(self, notes: Sequence[Note]) -> None:
        """Count the logins' mail among the workers' notes, and give the rest to memory."""
        mail = [note for note in notes if isinstance(note, Submitted)]
        others = [note for note in notes if not isinstance(note, Submitted)]
        if not mail:
            self._memory.note(others)
            return
        with self._database.writing() as connection, self._memory.editing_in(connection) as store:
            for note in others:  # First, so that a quick answer is not to a stranger.
                note.apply(store, day_of(time.time()))
            raised = Batch(Records(self._database, connection), store, mail).count()
        if raised:
            log.warning("a login looks hijacked; `baleen status` names it")
            self.publish()

    def suspects(self) -> dict[str, Suspicion]:
        """The suspects by login, oldest first."""
        with self._database.reading() as connection:
            accounts = Records(self._database, connection).suspects()
        found = [(one.login, one.suspicion) for one in accounts if one.suspicion]
        watched = (pair for pair in found if self._is_watched(pair[0]))
        return dict(sorted(watched, key=lambda pair: pair[1].raised))

    def _is_watched(self, login: str) -> bool:
        return self._settings.outbound.action != "off" and login not in self._exempt

    def publish(self) -> None:
        """Write the list of suspects to the file that this host's workers read."""
        state_dir = self._database.state_dir
        with locked(state_dir / "suspects.lock"), self._database.reading() as connection:
            records = Records(self._database, connection)
            logins = [one.login for one in records.suspects() if self._is_watched(one.login)]
            suspects.write(state_dir, map(records.login_key, logins))

    def clear(self, login: str, *, wanted: bool) -> bool:
        """End the suspicion of a login, and return whether there was one."""
        with self._database.writing() as connection, self._memory.editing_in(connection) as store:
            records = Records(self._database, connection)
            account = records.accounts([login]).get(login)
            if account is None or (suspicion := account.suspicion) is None:
                return False
            if wanted:
                for contact in account.first_contacts:
                    if contact.time >= suspicion.began:
                        contact.apply(store, day_of(contact.time))
            _clear(records, account, suspicion, wanted=wanted)
        self.publish()
        return True

    def prune(self) -> None:
        """Drop the accounts and recipients that have expired.

        Where no mail is stopped, nobody need ever clear a login. So a suspicion also ends after a
        quiet week, or the login's correspondents would never be learned again.
        """
        with self._database.writing() as connection, self._memory.editing_in(connection):
            records = Records(self._database, connection)
            records.prune()
            for account in records.suspects() if self._settings.suspects_fate == "accept" else ():
                suspicion = account.suspicion
                if suspicion and time.time() - suspicion.renewed > habit.WEEK_SECONDS:
                    _clear(records, account, suspicion, wanted=False)
        self.publish()


def _clear(records: Records, account: Account, suspicion: Suspicion, *, wanted: bool) -> None:
    if not wanted:
        account.first_contacts = [
            one for one in account.first_contacts if one.time < suspicion.began
        ]
    habit.clear(account, suspicion, time.time(), wanted=wanted)
    records.settle_victims(account.login, wanted=wanted)
    records.save([account])
