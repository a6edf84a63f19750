"""Reading and writing logins and their recipients in the ledger, within one transaction."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import sqlalchemy as sql

from baleen_core.memory.writer import secret_of
from baleen_core.outbound.account import HABIT_DAYS, Account
from baleen_core.outbound.suspects import login_key
from baleen_core.store.ledger import expiry
from baleen_core.store.ledger.database import Database, in_batches
from baleen_core.store.ledger.digest import decrypt_with_nonce, encrypt_with_nonce, keyed
from baleen_core.store.ledger.outbound_tables import logins, mailed

MAILED_DAYS = 400

_keys: sql.BindParameter[list[bytes]] = sql.bindparam("keys", expanding=True)
_ACCOUNTS = sql.select(logins.c.sealed).where(logins.c.key.in_(_keys))
_MAILED = sql.select(mailed).where(mailed.c.key.in_(_keys))
_FIRST = sql.select(sql.func.min(logins.c.first))
_SUSPECTS = sql.select(logins.c.sealed).where(logins.c.suspect == sql.true())
# As text, because SQLAlchemy compiles an upsert anew for every batch.
_SAVE_ACCOUNT = sql.text(
    """INSERT INTO logins (key, first, last, suspect, sealed)
    VALUES (:key, :first, :last, :suspect, :sealed) ON CONFLICT (key)
    DO UPDATE SET last = excluded.last, suspect = excluded.suspect, sealed = excluded.sealed"""
)
_SAVE_MAILED = sql.text(
    """INSERT INTO mailed (key, login, first, last, victim)
    VALUES (:key, :login, :first, :last, :victim) ON CONFLICT (key) DO UPDATE
    SET login = excluded.login, first = excluded.first, last = excluded.last,
    victim = excluded.victim"""
)


class Mailed(NamedTuple):
    """A row of the table `mailed`, without its key."""

    login: bytes
    first: float
    last: float
    victim: bool


class Records:
    """The tables `logins` and `mailed`, on one connection."""

    def __init__(self, database: Database, connection: sql.Connection) -> None:
        self._connection = connection
        self._key, self._secret = database.key, secret_of(database)

    def login_key(self, login: str) -> bytes:
        return login_key(self._secret, login)

    def watched_since(self) -> float | None:
        """When the first login was counted, or None if none has been."""
        first: float | None = self._connection.scalar(_FIRST)
        return first

    def accounts(self, names: Iterable[str]) -> dict[str, Account]:
        found = self._connection.scalars(_ACCOUNTS, {"keys": list(map(self.login_key, names))})
        return {account.login: account for account in self._decrypted(found)}

    def suspects(self) -> list[Account]:
        return self._decrypted(self._connection.scalars(_SUSPECTS))

    def save(self, accounts: Iterable[Account]) -> None:
        if rows := list(map(self._row, accounts)):
            self._connection.execute(_SAVE_ACCOUNT, rows)

    def _row(self, account: Account) -> dict[str, object]:
        account.trim()
        return {
            "key": self.login_key(account.login),
            "first": account.first,
            "last": account.last,
            "suspect": account.suspicion is not None,
            "sealed": encrypt_with_nonce(account, self._key),
        }

    def _decrypted(self, rows: Iterable[bytes]) -> list[Account]:
        """The accounts in these rows, less any whose key has since been lost."""
        return [one for row in rows if (one := decrypt_with_nonce(row, self._key, Account))]

    def mailed(self, addresses: Iterable[bytes]) -> dict[bytes, Mailed]:
        """The rows of those addresses that have one."""
        by_key = {keyed(self._key, address): address for address in addresses}
        return {
            by_key[key]: Mailed(*values)
            for keys in in_batches(list(by_key))
            for key, *values in self._connection.execute(_MAILED, {"keys": keys})
        }

    def save_mailed(self, changed: Mapping[bytes, Mailed]) -> None:
        rows = [{"key": keyed(self._key, to), **row._asdict()} for to, row in changed.items()]
        if rows:
            self._connection.execute(_SAVE_MAILED, rows)

    def mark_victims(self, login: str, since: float) -> None:
        """Mark the addresses that this login has been the first to write to since then."""
        its_own = mailed.update().where(mailed.c.login == self.login_key(login))
        self._connection.execute(its_own.where(mailed.c.first >= since).values(victim=True))

    def settle_victims(self, login: str, *, wanted: bool) -> None:
        """Make a suspect's recipients known if its mail was wanted, and otherwise drop them."""
        change = mailed.update().values(victim=False) if wanted else mailed.delete()
        its_own = mailed.c.login == self.login_key(login)
        self._connection.execute(change.where(its_own, mailed.c.victim))

    def prune(self) -> None:
        """Drop what has not been used for long. A suspect stays until it is cleared."""
        connection = self._connection
        for start, end in expiry.expired(connection, HABIT_DAYS):
            idle = logins.c.last.between(start, end)
            connection.execute(logins.delete().where(idle, ~logins.c.suspect))
        for start, end in expiry.expired(connection, MAILED_DAYS):
            connection.execute(mailed.delete().where(mailed.c.last.between(start, end)))
