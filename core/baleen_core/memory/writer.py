"""Changing the site's memory, and keeping the hosts that share a ledger on one.

With SQLite the host's table is all there is. In a fleet each change goes to the database with a
serial number, its "turn", and every host copies the turns that it lacks into its own table.
"""

import contextlib
import hmac
import logging
import pwd
import time
from collections.abc import Iterable, Iterator, Sequence

import sqlalchemy as sql
from msgspec.structs import replace

from baleen_core.days import DAY_SECONDS, day_of
from baleen_core.memory import effects, forgetting, history, reporting, reports
from baleen_core.memory.entries import NOTHING, Entry, Key, Store
from baleen_core.memory.notes import Scanned, Sent
from baleen_core.memory.reporting import ParsedReport, Role
from baleen_core.memory.table import ENTRY_BYTES, NAME, Table, today
from baleen_core.memory.traits import person
from baleen_core.message import header
from baleen_core.settings.storage import MemorySettings
from baleen_core.store.directory import locked
from baleen_core.store.ledger import expiry, remembered, schema, verdicts
from baleen_core.store.ledger.database import Database
from baleen_core.store.ledger.queue import claimed_id
from baleen_core.store.ledger.reports import Label

COPIED_AT_ONCE = 20_000
_TURN = "memory_turn"
_LAST_TURN = sql.select(schema.about.c.value).where(schema.about.c.name == _TURN)

log = logging.getLogger(__name__)


class _Changes:
    """A store that keeps its changes apart from the table, until the database has them."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self.entries: dict[bytes, Entry] = {}

    def __getitem__(self, key: Key) -> Entry:
        return self.entries.get(self._table.stored_key(key)) or self._table[key]

    def __setitem__(self, key: Key, entry: Entry) -> None:
        self.put(self._table.stored_key(key), entry)

    def put(self, stored: bytes, entry: Entry) -> None:
        self.entries[stored] = entry


class _Cached(dict[Key, Entry]):
    """A store for one batch of notes, which look up the same few keys again and again."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def __missing__(self, key: Key) -> Entry:
        return self.setdefault(key, self._store[key])

    def __setitem__(self, key: Key, entry: Entry) -> None:
        if self.get(key) != entry:
            self._store[key] = entry
            super().__setitem__(key, entry)


class Memory:
    """The writer of memory. It makes the table if that is missing or damaged."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._table: Table | None = None

    def configure(self, settings: MemorySettings) -> None:
        """Store the daemon's settings in the table, and shrink it if they ask for that."""
        with self._database.reading(), self._locked_table() as table:
            if table.heading.settings != settings:
                table.rewrite(settings)

    def note(self, notes: Iterable[Scanned | Sent]) -> None:
        """Apply the workers' notes."""
        with self.editing() as store:
            cached, day = _Cached(store), today()
            for note in notes:
                note.apply(cached, day)

    def note_reports(self, connection: sql.Connection, labels: Sequence[Label]) -> None:
        """Note these reports in memory. Call it last in the transaction that stores them."""
        with self._locked_table() as table:
            if not table.heading.settings.enabled:
                return
        readable = list(self._parse_all(connection, (one for one in labels if not one.bulk)))
        for label, parsed in readable:
            remembered.keep(self._database, connection, label, parsed)
        with self._editing(connection) as (_, store):
            for label, parsed in readable:
                # One that waited since an earlier day, or met a wrong clock, counts from now.
                moment = label.time if label.time // DAY_SECONDS == today() else time.time()
                reports.note_report(store, parsed.traits, parsed.report, moment)

    def _parse_all(
        self, connection: sql.Connection, labels: Iterable[Label]
    ) -> Iterator[tuple[Label, ParsedReport]]:
        """Yield each report that can be read, with its sender, text and users."""
        for label in labels:
            fields, body = header.split(label.raw)
            claim = (claimed_id(fields), body)
            (facts,) = verdicts.recorded_facts(self._database, connection, [claim])
            spam, role = label.spam and not label.withdrawn, self._role(label.reporter)
            try:
                parsed = reporting.parse_report(
                    label.raw, facts, label.reporter, spam=spam, role=role
                )
            except Exception:  # One message must not hold up every report behind it.
                log.exception("a report is kept for training, but memory could not read it")
                continue
            report = parsed.report._replace(withdrawn=label.withdrawn)
            yield label, replace(parsed, report=report)

    def _role(self, reporter: str) -> Role:
        administrators = {"root"}
        with contextlib.suppress(KeyError):
            administrators.add(pwd.getpwuid(self._database.state_dir.stat().st_uid).pw_name)
        if reporter in administrators:
            return "administrator"
        with self._locked_table() as table:
            one_user = table.heading.settings.one_user
            one_user = history.has_one_user(table) if one_user is None else one_user
        return "only user" if one_user else "user"

    def site_wide_reporters(self, reporters: set[str]) -> set[str]:
        """The reporters whose one report holds for everyone: the administrator or a sole user."""
        return {reporter for reporter in reporters if self._role(reporter) != "user"}

    def _record_earlier_reports(self) -> None:
        """After an upgrade, record the reports whose text the ledger still has."""
        with self._database.writing() as connection:
            for label, parsed in self._parse_all(connection, remembered.unrecorded(connection)):
                remembered.keep(self._database, connection, label, parsed, overwrite=False)

    def effects(self) -> list[effects.Effect]:
        """What the recorded reports now junk or pass, newest first."""
        self._record_earlier_reports()
        self.follow()
        with self._database.reading() as connection:
            records = remembered.read(self._database, connection, ParsedReport)
            with self._locked_table() as table:
                settings = table.heading.settings
        return effects.in_force(table, records, settings.days, today()) if settings.enabled else []

    def forget(self, name: str) -> int:
        """Remove all about an address or a domain, and its reported texts. Count the entries."""
        self._record_earlier_reports()
        owner, address = person(name) if "@" in name else (person(name)[0], b"")
        with self._database.writing() as connection:
            records = remembered.read(self._database, connection, ParsedReport)
            own = [one for one in records if forgetting.is_about(one.content, owner, address)]
            remembered.drop(connection, own)
            with self._editing(connection) as (table, store):
                keys = forgetting.keys_about(table, owner, address, [one.content for one in own])
                # The text of other senders' reports, or of one with no record, would still count.
                mark = reports.forgotten_keys(owner, address)[0]
                keys.discard(table.stored_key(mark))
                for key in keys:
                    store.put(key, NOTHING)
                store[mark] = Entry(1, 0, today())
        return len(keys)

    def last_turn(self) -> tuple[str, str | None]:
        """The ledger's id and its count of changes to memory, which show any host's change."""
        with self._database.reading() as connection:
            return self._database.id, connection.scalar(_LAST_TURN)

    def follow(self) -> None:
        """Copy what other hosts have changed. With SQLite there is nothing to do."""
        if self._database.shared:
            with self._database.reading() as connection, self._locked_table() as table:
                _copy(connection, table)

    def prune(self) -> None:
        """Erase the entries that have expired. `expiry` keeps a wrong clock from erasing all."""
        shared = schema.memory
        with self._database.reading() as connection, self._locked_table() as table:
            settings = table.heading.settings
            spans = [
                (day_of(start), day_of(end))
                for start, end in expiry.expired(connection, settings.days)
            ]
            for start, end in spans:
                for key in table.keys_where(lambda r: (r["day"] >= start) & (r["day"] < end)):  # noqa: B023
                    table.put(key, NOTHING)
        self._record_earlier_reports()
        remembered.prune(self._database, settings.days)
        if self._database.shared:
            most = settings.megabytes * 1_000_000 // ENTRY_BYTES
            surplus = sql.select(shared.c.key).order_by(shared.c.turn.desc()).offset(most)
            with self._database.writing() as connection:
                self._take_turn(connection)
                for start, end in spans:
                    connection.execute(shared.delete().where(shared.c.day.between(start, end - 1)))
                connection.execute(shared.delete().where(shared.c.key.in_(surplus)))

    @contextlib.contextmanager
    def editing(self) -> Iterator[Store]:
        """Change memory, in a transaction of its own where one is needed."""
        if self._database.id and not self._database.shared:  # It spares each batch a transaction.
            with self._locked_table() as table:
                yield table
            return
        with self._database.writing() as connection, self.editing_in(connection) as store:
            yield store

    @contextlib.contextmanager
    def editing_in(self, connection: sql.Connection) -> Iterator[Store]:
        """Change memory within a transaction. A fleet's other hosts wait until that ends."""
        with self._editing(connection) as (_, store):
            yield store

    @contextlib.contextmanager
    def _editing(self, connection: sql.Connection) -> Iterator[tuple[Table, Table | _Changes]]:
        if not self._database.shared:
            with self._locked_table() as table:
                yield table, table
            return
        turn = self._take_turn(connection)
        with self._locked_table() as table:
            _copy(connection, table)
            yield table, (changes := _Changes(table))
        # A removal is a row too, until every host must have seen it.
        rows = [
            {"key": key, "good": good, "bad": bad, "day": day or today(), "turn": turn}
            for key, (good, bad, day) in changes.entries.items()
        ]
        if rows:
            insert = self._database.insert(schema.memory)
            upsert = insert.on_conflict_do_update(
                index_elements=["key"], set_=dict(insert.excluded)
            )
            connection.execute(upsert, rows)

    def _take_turn(self, connection: sql.Connection) -> int:
        """Take the fleet's next turn.

        Other hosts wait here until this transaction ends, so turns are committed in order.
        """
        about = schema.about
        insert = self._database.insert(about).values(name=_TURN, value="1")
        following = sql.cast(sql.cast(about.c.value, sql.BigInteger) + 1, sql.Text)
        upsert = insert.on_conflict_do_update(index_elements=["name"], set_={"value": following})
        return int(connection.execute(upsert.returning(about.c.value)).scalar_one())

    @contextlib.contextmanager
    def _locked_table(self) -> Iterator[Table]:
        """The table, locked against this host's other writers. The database must be open."""
        state_dir, ledger = self._database.state_dir, self._database.id
        with locked(state_dir / "memory.lock"):
            if not (self._table and self._table.is_current()):
                settings = self._table.heading.settings if self._table else MemorySettings()
                try:
                    self._table = Table(state_dir)
                except (FileNotFoundError, ValueError) as error:
                    if (state_dir / NAME).exists():
                        log.warning("memory starts afresh, as its file is damaged: %s", error)
                    self._table = self._new_table(settings)
            if self._table.heading.ledger != ledger:
                self._table = self._new_table(self._table.heading.settings)
            yield self._table

    def _new_table(self, settings: MemorySettings) -> Table:
        database = self._database
        return Table.create(database.state_dir, database.id, secret_of(database), settings)


def secret_of(database: Database) -> bytes:
    """The key of memory's digests, which each host keeps in a file for its workers."""
    return hmac.digest(database.key, b"memory", "sha256")


def _copy(connection: sql.Connection, table: Table) -> None:
    """Copy the fleet's changes that the table lacks."""
    shared = schema.memory
    query = shared.select().where(shared.c.turn > table.turn)
    reached = table.turn
    for key, good, bad, day, turn in connection.execute(
        query.execution_options(yield_per=COPIED_AT_ONCE)
    ):
        table.put(key, Entry(good, bad, day) if good or bad else NOTHING)
        reached = max(reached, turn)
    table.turn = reached
