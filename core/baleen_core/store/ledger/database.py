"""The connection to the ledger. All that differs between SQLite and PostgreSQL is here.

Every failure of the database becomes a LedgerError, whose text never holds the URL's password or
a statement's values.
"""

import contextlib
import hashlib
import math
import os
import shutil
import socket
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self, TypeVar

import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from baleen_core.errors import BaleenError
from baleen_core.files import write_atomically
from baleen_core.settings.storage import LedgerSettings
from baleen_core.store.directory import as_owner, locked, sandbox_advice
from baleen_core.store.ledger import flushing, outbound_tables, schema  # noqa: F401 - for its tables

FILE_NAME = "ledger.sqlite"
KEY_BYTES = 32
LEAST_FREE_BYTES = 1024**2
WAIT_SECONDS = 5
VALUES_AT_ONCE = 500
FLUSH_SECONDS = 1  # A command that goes on for long asks the daemon again, but no more often.
_SCHEMA_LOCK = 0xBA1EE2  # any number that other users of the PostgreSQL database don't lock
# Compiling a search takes PostgreSQL longer than it saves.
_BEGIN_READING = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET LOCAL jit = off"
_POSTGRESQL_DEFAULTS = {
    "application_name": "baleen",
    "client_encoding": "utf8",  # In SQL_ASCII the driver would give bytes for text.
    "connect_timeout": str(WAIT_SECONDS),
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
}


Value = TypeVar("Value")


class LedgerError(BaleenError):
    """The ledger can't be used just now."""


class Database:
    """The ledger's database, SQLite or PostgreSQL.

    Making one only loads the driver. The first transaction connects, and creates the tables.
    """

    def __init__(self, state_dir: Path, settings: LedgerSettings) -> None:
        self.state_dir = state_dir
        self.settings = settings
        self.shared = settings.url is not None
        # Known once a transaction has begun.
        self.id = ""
        self.host = ""
        self.key = self.own_key = b""
        self._holds_unicode = True
        self._path = state_dir / FILE_NAME
        self._inode = 0
        self._flush_due = 0.0
        self._engine = _postgresql(settings.url) if settings.url else _sqlite(self._path)

    @contextlib.contextmanager
    def reading(self) -> Iterator[sql.Connection]:
        """A transaction that sees one moment of the ledger."""
        with self._connection() as connection:
            connection.exec_driver_sql(_BEGIN_READING if self.shared else "BEGIN")
            yield connection

    @contextlib.contextmanager
    def writing(self) -> Iterator[sql.Connection]:
        with self._connection() as connection:
            self._begin_writing(connection)
            yield connection
            connection.commit()

    def insert(self, table: sql.Table) -> postgresql.Insert | sqlite.Insert:
        """An INSERT that takes an ON CONFLICT clause."""
        return postgresql.insert(table) if self.shared else sqlite.insert(table)

    def append(
        self, connection: sql.Connection, table: sql.Table, rows: Sequence[tuple[object, ...]]
    ) -> None:
        """Insert whole rows. The driver alone does it in a fraction of SQLAlchemy's time."""
        if not rows:
            return
        columns = f"{table.name} ({', '.join(table.columns.keys())})"
        if not self.shared:
            marks = ", ".join("?" * len(table.columns))
            connection.exec_driver_sql(f"INSERT INTO {columns} VALUES ({marks})", list(rows))
            return
        try:
            with (
                contextlib.closing(connection.connection.cursor()) as cursor,
                cursor.copy(f"COPY {columns} FROM STDIN") as copy,
            ):
                for row in rows:
                    copy.write_row(row)
        except connection.dialect.loaded_dbapi.Error as error:
            connection.invalidate()
            raise DBAPIError(None, None, error) from None

    def revision(self) -> object:
        """A value that stays equal only while nobody writes. In PostgreSQL it never does."""
        if self.shared:
            return object()
        with self._connection() as connection:
            # One counts this connection's writes, and the other moves with those of all others.
            counts = "SELECT total_changes(), data_version FROM pragma_data_version"
            this_connection = connection.info.setdefault("identity", object())
            return this_connection, *connection.exec_driver_sql(counts).one()

    def exists(self) -> bool:
        """Tell whether there is a ledger to read, without making one."""
        return self.shared or self._path.exists()

    @contextlib.contextmanager
    def for_command(self) -> Iterator[Self]:
        """Have the daemon write its latest verdicts, and set root's rights aside meanwhile.

        An error says what to do about a file that can't be used.
        """
        try:
            with as_owner(self.state_dir):
                if time.monotonic() >= self._flush_due:
                    answered = flushing.flush(self.state_dir)
                    self._flush_due = time.monotonic() + FLUSH_SECONDS if answered else math.inf
                yield self
        except PermissionError as error:
            raise BaleenError(f"{error}; run this as root or as the daemon's user") from error
        except OSError as error:
            advice = sandbox_advice(error, self.state_dir)
            raise BaleenError(f"cannot use {self.state_dir}: {error}{advice}") from error

    def storable(self, text: str) -> str:
        """Escape all but ASCII if the database's encoding, such as LATIN1, lacks characters."""
        return text if self._holds_unicode else text.encode("ascii", "backslashreplace").decode()

    def close(self) -> None:
        self._engine.dispose()
        self.id = ""

    @contextlib.contextmanager
    def _connection(self) -> Iterator[sql.Connection]:
        if not self.shared:
            self._require_room()
        try:
            if not self.shared:
                self._notice_new_file()
            with self._engine.connect() as connection:
                if not self.id:
                    self._open(connection)
                yield connection
        except (SQLAlchemyError, OSError) as error:
            self.close()
            raise LedgerError(self._describe(error)) from None

    def _begin_writing(self, connection: sql.Connection) -> None:
        if not self.shared:
            # SQLite waits for a lock here, but fails at once if a reader turns writer later.
            connection.exec_driver_sql("BEGIN IMMEDIATE")

    def _require_room(self) -> None:
        """Keep SQLite off a full disk, without closing it.

        It writes to a map even to read or to close, and on a copy-on-write disk that raises SIGBUS.
        """
        with contextlib.suppress(OSError):  # Connecting names the fault.
            if shutil.disk_usage(self.state_dir).free < LEAST_FREE_BYTES:
                raise LedgerError(f"cannot use the ledger {self._path}: the disk is full")

    def _notice_new_file(self) -> None:
        """Reconnect if the file was replaced, and make a private one if it is missing.

        SQLite would go on writing to a deleted file, and would make a new one public.
        """
        if not self._path.exists():
            self.close()
            os.close(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600))
        if (inode := self._path.stat().st_ino) != self._inode:
            self.close()
            self._inode = inode

    def _open(self, connection: sql.Connection) -> None:
        """Set up the first connection, bring the tables up to date, and read the keys."""
        self.own_key = own_key = read_own_key(self.state_dir)
        if self.shared:
            encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
            self._holds_unicode = encoding in ("UTF8", "SQL_ASCII")
        else:
            with locked(self.state_dir / "ledger.lock"):  # Two switches to WAL would collide.
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            connection.exec_driver_sql("PRAGMA synchronous = NORMAL")
            connection.exec_driver_sql("PRAGMA secure_delete = ON")
        about = _about(connection)
        if about.get("version") != str(schema.VERSION):
            about = self._build(connection, own_key)
        connection.commit()
        self.key = bytes.fromhex(about["key"]) if "key" in about else own_key
        self.host = hashlib.sha256(own_key + socket.gethostname().encode()).hexdigest()[:16]
        self.id = about["id"]

    def _build(self, connection: sql.Connection, own_key: bytes) -> dict[str, str]:
        """Create or upgrade the tables in one transaction, while other hosts wait."""
        self._begin_writing(connection)
        if self.shared:
            connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_SCHEMA_LOCK)))
        about = _about(connection)
        if not about:
            schema.metadata.create_all(connection)
            about = {"version": str(schema.VERSION), "id": os.urandom(4).hex()}
            if self.shared:  # The URL is all that the hosts have in common.
                about["key"] = own_key.hex()
            rows = [{"name": name, "value": value} for name, value in about.items()]
            connection.execute(schema.about.insert(), rows)
        if int(about["version"]) > schema.VERSION:
            raise LedgerError(
                f"the ledger has format {about['version']}, which needs a newer release of Baleen"
            )
        for version in range(int(about["version"]), schema.VERSION):
            schema.UPGRADES[version](connection)
        schema.metadata.create_all(connection)
        version_row = schema.about.update().where(schema.about.c.name == "version")
        connection.execute(version_row.values(value=str(schema.VERSION)))
        return about

    def _describe(self, error: Exception) -> str:
        cause = str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
        url = self._engine.url
        for password in (url.password, *url.normalized_query.get("password", ())):
            cause = cause.replace(password, "***") if password else cause
        where = "in PostgreSQL" if self.shared else str(self._path)
        return f"cannot use the ledger {where}: {cause}{sandbox_advice(error, self.state_dir)}"


def in_batches(values: Sequence[Value]) -> Iterator[Sequence[Value]]:
    """Split values into batches that each fit in one IN clause."""
    return (values[at : at + VALUES_AT_ONCE] for at in range(0, len(values), VALUES_AT_ONCE))


def _sqlite(path: Path) -> sql.Engine:
    url = sql.URL.create("sqlite", database=str(path))
    return sql.create_engine(url, hide_parameters=True, connect_args={"timeout": WAIT_SECONDS})


def _postgresql(text: str) -> sql.Engine:
    try:
        if text.count("@") > 1:  # The rest of the password would be taken for the host's name.
            raise ValueError
        url = sql.make_url(text).set(drivername="postgresql+psycopg")
        url = url.update_query_dict(_POSTGRESQL_DEFAULTS).update_query_dict(url.query)
        return sql.create_engine(url, hide_parameters=True, pool_pre_ping=True)
    except (ArgumentError, ValueError):
        raise LedgerError(
            "ledger.url is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE "
            "(in a password, write @ as %40)"
        ) from None
    except ImportError:
        raise LedgerError(
            "ledger.url needs the PostgreSQL driver: pip install 'baleen-milter[postgresql]'"
        ) from None


def _about(connection: sql.Connection) -> dict[str, str]:
    if not sql.inspect(connection).has_table(schema.about.name):
        return {}
    return {row.name: row.value for row in connection.execute(schema.about.select())}


def read_own_key(state_dir: Path) -> bytes:
    """Read this host's key, or make one.

    It is kept beside the SQLite file and not in it, so that a copy of that file is no use.
    """
    path = state_dir / "ledger.key"
    with contextlib.suppress(FileNotFoundError):
        return path.read_bytes()
    with locked(state_dir / "ledger.lock"):
        if not path.exists():
            write_atomically(path, os.urandom(KEY_BYTES))
        return path.read_bytes()
