"""Counting a batch of logins' mail: who the recipients are, and what memory may learn from it.

Memory learns a message's recipients at once, so that a quick reply passes. When a login becomes a
suspect, memory forgets those that it learned since the suspicious mail began, and learns no more.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from baleen_core.days import DAY_SECONDS, day_of
from baleen_core.memory import history
from baleen_core.memory.entries import Store
from baleen_core.memory.notes import Sent, Submitted
from baleen_core.memory.traits import Person
from baleen_core.outbound import habit
from baleen_core.outbound.account import Account, Suspicion
from baleen_core.outbound.records import Mailed, Records

MAX_VICTIMS = 100_000  # that are kept of one suspect, in case its mail was wanted after all


class Batch:
    """Counts some logins' messages, with their accounts and their recipients' rows at hand."""

    def __init__(self, records: Records, store: Store, mail: Sequence[Submitted]) -> None:
        self._records, self._store, self._mail = records, store, mail
        self._accounts = records.accounts({one.login for one in mail})
        self._mailed = records.mailed({to for one in mail for _, to in one.people()})
        self._changed: dict[bytes, Mailed] = {}
        self._watched_since = records.watched_since() or mail[0].time

    def count(self) -> bool:
        """Count and save it all. Return whether there is a new suspect."""
        raised = [self._count(mail) for mail in self._mail]
        self._records.save_mailed(self._changed)
        self._records.save(self._accounts.values())
        return any(raised)

    def _count(self, mail: Submitted) -> bool:
        """Count one message. Return whether it makes its login a suspect."""
        account = self._accounts.setdefault(mail.login, Account(mail.login, mail.time, mail.time))
        if 0 <= account.cleared - mail.time < DAY_SECONDS:  # It was sent before the clearing.
            return False
        if mail.fingerprint in account.excused:  # It was deferred, and is being tried again.
            account.excused.remove(mail.fingerprint)
            return False
        was_suspect = account.suspicion is not None
        if people := mail.people():
            known = {to for owner, to in people if self._is_known((owner, to))}
            readers = sum(not self._was_just_mailed(to, mail.time) for to in known)
            addresses = [to for _, to in people]
            recipients = habit.Recipients(addresses, len(addresses) - len(known), readers)
            habit.count(account, mail, recipients, self._watched_since)
            self._note_mailed(account, addresses, known, mail.time)
        else:
            habit.count_ordinary(account)
        is_new = account.suspicion is not None and not was_suspect
        if account.suspicion and is_new:
            self._forget_recipients(account, account.suspicion)
        if mail.sent:
            self._learn_recipients(account, mail.sent)
        return is_new

    def _is_known(self, person: Person) -> bool:
        row = self._mailed.get(person[1])
        return bool(row and not row.victim) or history.is_known(self._store, person)

    def _was_just_mailed(self, address: bytes, now: float) -> bool:
        return address in self._mailed and now - self._mailed[address].last < DAY_SECONDS

    def _note_mailed(
        self, account: Account, addresses: Sequence[bytes], known: set[bytes], now: float
    ) -> None:
        """Record whom a login has written to. The strangers that a suspect mails are "victims"."""
        suspicion, login = account.suspicion, self._records.login_key(account.login)
        if suspicion and suspicion.strangers > MAX_VICTIMS:
            return
        for address in addresses:
            row = self._mailed.get(address)
            if address not in known:
                row = Mailed(login, now, now, victim=suspicion is not None)
            elif row is None or row.victim:  # Memory knows it, so it is nobody's victim.
                row = Mailed(b"", now, now, victim=False)
            elif not self._was_just_mailed(address, now):
                row = row._replace(last=now)
            else:
                continue
            self._mailed[address] = self._changed[address] = row

    def _learn_recipients(self, account: Account, sent: Sent) -> None:
        """Let memory learn a message's recipients, unless the login is a suspect.

        The new correspondents are noted with the account, so that they can be taken back.
        """
        lately = {to for contact in account.first_contacts for to in contact.recipients}
        new = [
            to
            for to in sent.recipients
            if to in lately or not history.was_written_to(self._store, to)
        ]
        if new:
            account.first_contacts.append(replace(sent, recipients=new))
        if account.suspicion:
            history.disown(self._store, sent.message_id, day_of(sent.time))
        else:
            sent.apply(self._store, day_of(sent.time))

    def _forget_recipients(self, account: Account, suspicion: Suspicion) -> None:
        """Make memory forget the correspondents that it learned from a new suspect's mail."""
        earlier = {
            to
            for contact in account.first_contacts
            if contact.time < suspicion.began
            for to in contact.recipients
        }
        for contact in account.first_contacts:
            if contact.time >= suspicion.began:
                victims = [to for to in contact.recipients if to not in earlier]
                history.forget_sent(self._store, contact.author, contact.message_id, victims)
                history.disown(self._store, contact.message_id, day_of(contact.time))
        self._records.save_mailed(self._changed)
        self._records.mark_victims(account.login, suspicion.began)
        self._mailed, self._changed = self._records.mailed(self._mailed), {}
