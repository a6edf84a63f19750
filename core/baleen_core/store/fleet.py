"""Keeping the hosts that share a ledger on one model.

Each host remembers the choice (a model, pinned or not) that it last had in common with the
database. If only the host has changed since, its choice goes to the fleet. In every other case the
fleet's comes here, so a host that joins or returns never overrules the rest, and whatever it
served stays in its store. Mail is always scored from the local file.
"""

import logging

import msgspec
import sqlalchemy as sql

from baleen_core.files import write_atomically
from baleen_core.model.model import Model
from baleen_core.store.directory import locked
from baleen_core.store.ledger.database import Database
from baleen_core.store.ledger.schema import fleet
from baleen_core.store.models import ModelStore

log = logging.getLogger(__name__)


class _Choice(msgspec.Struct, frozen=True):
    ledger: str
    model: str
    pinned: bool


class Fleet:
    """Compares this host's model with the database's, and copies one to the other."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._store = ModelStore(database.state_dir)
        self._agreed_path = database.state_dir / "fleet.json"
        self._file_seen: tuple[int, int] | None = None
        self._model_id: str | None = None

    def sync(self) -> None:
        """Publish this host's choice or take the fleet's. With SQLite there is nothing to do."""
        if not self._database.shared:
            return
        with locked(self._database.state_dir / "fleet.lock"):
            theirs, ours, agreed = self._theirs(), self._ours(), self._agreed()
            if ours != theirs:
                if ours is not None and theirs in (None, agreed):
                    self._publish(theirs)
                else:
                    self._follow()
                theirs, ours = self._theirs(), self._ours()
            if ours == theirs != agreed:
                write_atomically(self._agreed_path, msgspec.json.encode(ours))

    def _theirs(self) -> _Choice | None:
        with self._database.reading() as connection:
            row = connection.execute(sql.select(fleet.c.model, fleet.c.pinned)).first()
        return _Choice(self._database.id, row.model, row.pinned) if row else None

    def _ours(self) -> _Choice | None:
        try:
            found = self._store.current_path.stat()
        except FileNotFoundError:
            return None
        if (found.st_ino, found.st_ctime_ns) != self._file_seen:
            model = self._store.current()
            self._model_id = model.manifest.id if model else None
            self._file_seen = (found.st_ino, found.st_ctime_ns)
        if self._model_id is None:
            return None
        return _Choice(self._database.id, self._model_id, self._store.pinned is not None)

    def _agreed(self) -> _Choice | None:
        try:
            return msgspec.json.decode(self._agreed_path.read_bytes(), type=_Choice)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def _publish(self, replacing: _Choice | None) -> None:
        model = self._store.current()
        if model is None:
            return
        entry = next(entry for entry in self._store.entries() if entry.id == model.manifest.id)
        row = {
            "slot": 0,
            "model": entry.id,
            "pinned": self._store.pinned is not None,
            "trained": entry.trained,
            "reason": self._database.storable(entry.reason),
            "data": model.to_bytes(),
        }
        # If another host got there first, this changes nothing and the next sync follows that one.
        statement: sql.Executable = (
            self._database.insert(fleet).values(row).on_conflict_do_nothing()
        )
        if replacing is not None:
            unchanged = (fleet.c.model == replacing.model, fleet.c.pinned == replacing.pinned)
            statement = fleet.update().where(*unchanged).values(row)
        with self._database.writing() as connection:
            connection.execute(statement)
        log.info("offered model %s to the fleet", entry.id)

    def _follow(self) -> None:
        with self._database.reading() as connection:
            row = connection.execute(fleet.select()).one()
        model = Model.from_buffer(row.data, "the fleet's model")
        self._store.follow(model, trained=row.trained, reason=row.reason, pinned=row.pinned)
        log.info("took model %s from the fleet", model.manifest.id)
