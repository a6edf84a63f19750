"""A small site on a clock of its own, with the real workers' side, queue, ledger and memory."""

import itertools
import random

from baleen_core.columns.analysis import Analysis
from baleen_core.memory import history
from baleen_core.memory.notes import Scanned
from baleen_core.memory.reader import NoteQueue
from baleen_core.memory.traits import person, traits_of
from baleen_core.memory.writer import Memory
from baleen_core.message import parse
from baleen_core.outbound.watch import Watch
from baleen_core.sender.facts import Facts
from baleen_core.settings import load_settings
from baleen_core.store.ledger.database import Database
from baleen_milter.scan.counters import SharedCounters
from baleen_milter.scan.envelope import Envelope
from baleen_milter.scan.inbound import Inbound
from baleen_milter.scan.outbound import Outbound
from tests import samples
from tests.feedback.scene import DAY, Scene, tiny_model

HOUR = 3600
MONDAY = 20_822 * DAY + 8 * HOUR
CLEAN, SPAM = "Here are the notes that you asked for.", "money money money"
NEWSLETTER = {"List-Unsubscribe": "<https://example.test/leave>"}
_numbers = itertools.count()


def strangers(count):
    return [f"person{n}@far{n}.example" for n in itertools.islice(_numbers, count)]


class Office:
    """The test sets `time.time` to read `now`."""

    def __init__(self, folder, settings="", seed=0, model=None):
        self.now, self.chance = MONDAY, random.Random(seed)
        self.scene, self.model = Scene(folder), model or tiny_model()
        self.database = Database(self.scene.state_dir, self.scene.settings)
        self.memory, self.queue, self.notes = Memory(self.database), NoteQueue(), []
        self.contacts = {}
        self.configure(settings)

    def configure(self, text):
        head = f'state_dir = "{self.scene.state_dir}"\nlocal_domains = ["example.test"]\n'
        self.scene.config.write_text(head + text)
        settings = load_settings(self.scene.config)
        self.worker = Outbound(settings, self.model, SharedCounters(1).of_process(0), self.queue)
        self.watch = Watch(self.database, self.memory, settings)

    def send(self, login, to, text=CLEAN, subject=None, fields=None, gap=1, sender=None):
        """Without a subject, each message has its own."""
        self.now += gap
        envelope = Envelope("203.0.113.4", f"{login}@example.test", list(to), login=login)
        envelope.sender = envelope.sender if sender is None else sender
        inbound = Inbound(envelope)
        fields = {
            "From": f"{login}@example.test",
            "Subject": subject or " ".join(self.chance.choices(samples.WORK, k=5)),
            "Message-ID": f"<{next(_numbers)}@example.test>",
        } | (fields or {})
        for name, value in fields.items():
            inbound.add_field(name, f" {value}".encode())
        inbound.add_chunk(text.encode() if isinstance(text, str) else text)
        if not self.worker.watches(envelope):
            return "accept"
        fate = self.worker.watch(inbound, teaches=True)
        self.notes += self.queue.take()
        return fate

    def receive(self, sender):
        message = parse(samples.message("A question", CLEAN, sender=sender))
        traits = traits_of(Analysis(message, Facts("198.51.100.7")))
        self.notes.append(Scanned(traits, 0.0, [], []))

    def suspects(self):
        self.watch.note(self.notes)
        self.notes = []
        return {login: one.reason for login, one in self.watch.suspects().items()}

    def trusts(self, address):
        self.suspects()
        with self.memory.editing() as store:
            return history.was_written_to(store, person(address))

    def work(self, days, staff):
        """Live through some days. `staff` has each login's daily letters to old and new people."""
        for _ in range(days):
            morning = self.now - self.now % DAY + DAY + 8 * HOUR
            if (morning - MONDAY) // DAY % 7 < 5:
                letters = [
                    (login, new)
                    for login, rates in staff.items()
                    for new, rate in enumerate(rates)
                    for _ in range(int(self.chance.uniform(0, 2 * rate) + self.chance.random()))
                ]
                self.chance.shuffle(letters)
                self.now = morning
                for login, new in letters:
                    self.write(login, new=new, gap=8 * HOUR / len(letters))
            self.now = max(self.now, morning)
            assert not (found := self.suspects()), found

    def write(self, login, *, new, gap=1):
        contacts = self.contacts.setdefault(login, strangers(12))
        if new:
            contacts += strangers(1)
        self.send(login, [contacts[-1] if new else self.chance.choice(contacts)], gap=gap)
