"""A site whose verdicts the test decides, with the real queue, ledger and commands behind it."""

import contextlib
import io
import json
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import msgspec
import numpy as np

from baleen_core import columns
from baleen_core.memory.reader import NoteQueue
from baleen_core.memory.writer import Memory
from baleen_core.message import parse
from baleen_core.message.header import split
from baleen_core.model.classifiers.linear import Linear
from baleen_core.model.manifest import Holdout, Manifest
from baleen_core.model.model import Model
from baleen_core.sender.facts import Facts
from baleen_core.settings import load_settings
from baleen_core.store.directory import prepare
from baleen_core.store.ledger import reports, verdicts
from baleen_core.store.ledger.backlog import Backlog
from baleen_core.store.ledger.database import Database
from baleen_core.store.ledger.digest import text_digest
from baleen_core.store.ledger.queue import Grounds, VerdictQueue, new_id
from baleen_core.store.ledger.summary import describe
from baleen_core.store.ledger.verdict import Verdict
from baleen_milter.process.ledger_service import Service
from baleen_trainer.cli import main
from baleen_trainer.site.access import open_site

DAY = 24 * 3600
PATIENCE = 60


def letter(text, subject="Minutes"):
    return f"From: ann@example.org\nTo: bob@example.test\nSubject: {subject}\n\n{text}\n".encode()


def tiny_model(seed=0):
    """A model that flags the word "money". Each seed has its own id."""
    manifest = Manifest(
        features=columns.VERSION,
        recipe="default",
        seed=seed,
        columns=("word_freq_money",),
        classifier=Linear.kind,
        threshold=1.0,
        max_fp=0.002,
        max_reject_fp=0.0001,
        holdout=Holdout(ham=2000, false_positives=2, spam=500, caught=490),
    )
    return Model(manifest, Linear(np.ones(1), 0.0), {}, np.zeros(1))


@contextlib.contextmanager
def open_folder():
    """Like tmp_path, but other users can get into it."""
    with tempfile.TemporaryDirectory(prefix="baleen-test-", dir="/tmp") as name:
        Path(name).chmod(0o755)
        yield Path(name)


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


@dataclass
class Ran:
    status: int
    out: str
    err: str


class Scene:
    def __init__(self, folder: Path, url=None, **ledger):
        folder.mkdir(exist_ok=True)
        self.state_dir = folder / "state"
        self.config = folder / "baleen.toml"
        self.configure(**({"url": url} if url else {}), **ledger)
        prepare(self.state_dir)
        tiny_model().save(self.state_dir / "current.model")

    def configure(self, **ledger):
        self.ledger = getattr(self, "ledger", {}) | ledger
        lines = [f"{name} = {json.dumps(value)}" for name, value in self.ledger.items()]
        self.config.write_text("\n".join([f'state_dir = "{self.state_dir}"', "[ledger]", *lines]))
        self.settings = load_settings(self.config).ledger

    def database(self):
        return contextlib.closing(Database(self.state_dir, self.settings))

    def site(self):
        return open_site(self.state_dir, self.settings)

    def scan(self, raws, *, spam, model="m1", age=60, action=None, audit_probability=None):
        """Record a verdict for each message, and return the messages as they would be delivered."""
        moment = time.time() - age
        batch = [
            Verdict(
                id=new_id(moment),
                queue_id=f"Q{number}",
                time=moment,
                score=9.0 if spam else -3.0,
                spam=spam,
                action=action or ("tag" if spam else "accept"),
                model=model,
                digest=text_digest(split(raw)[1]),
                audit_probability=float(spam) if audit_probability is None else audit_probability,
            )
            for number, raw in enumerate(raws)
        ]
        with self.database() as database:
            verdicts.write(database, batch)
        return [with_id(raw, verdict.id) for raw, verdict in zip(raws, batch, strict=True)]

    def receive(self, raw, *recipients, sender="bounces@example.org", spam=True, **details):
        """Record a verdict with its addresses and subject, by way of the queue."""
        facts = Facts(sender=sender, recipients=recipients)
        with contextlib.closing(VerdictQueue()) as queue:
            delivered = record(queue, raw, spam=spam, facts=facts, **details)
            self.write_backlog(queue)
        return delivered

    def backlog(self, queue):
        return Backlog(self.state_dir, queue, self.settings.subjects)

    def write_backlog(self, queue=None):
        """Write the verdicts that wait on disk, and those in the queue."""
        with contextlib.closing(VerdictQueue()) as empty, self.database() as database:
            for batch in self.backlog(queue or empty).batches():
                verdicts.write(database, batch)

    def history(self, *arguments, **more):
        ran = self.run("history", "--json", *arguments, **more)
        assert ran.status == 0, ran.err
        return [json.loads(line) for line in ran.out.splitlines()]

    def flag(self, text, **details):
        return self.scan([letter(text)], spam=True, **details)[0]

    def let_pass(self, count, **details):
        return self.scan([letter(f"passed {n}") for n in range(count)], spam=False, **details)

    def run(self, command, *arguments, stdin=b""):
        out, err = io.StringIO(), io.StringIO()
        with (
            mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin))),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
        ):
            status = main([command, "--config", str(self.config), *map(str, arguments)])
        return Ran(status, out.getvalue(), err.getvalue())

    def report(self, raw, label, reporter="bob", *more):
        ran = self.run("report", f"--{label}", "--reporter", reporter, *more, stdin=raw)
        assert ran.status == 0, ran.err
        return ran

    def status(self):
        ran = self.run("status", "--json")
        assert ran.status == 0, ran.err
        return json.loads(ran.out)

    def learned(self):
        with self.site() as site:
            return list(site.reported_mail())

    def prune(self):
        """Take in the reports, and prune as the daemon does."""
        with self.database() as database:
            reports.take_in(database, Memory(database).note_reports)
            verdicts.prune(database)
            reports.prune(database)

    def rows(self, table):
        with self.database() as database, database.reading() as connection:
            return connection.execute(table.select()).all()

    @contextlib.contextmanager
    def serving(self):
        """Run the daemon's ledger service, and give the queue that feeds it."""
        with (
            contextlib.closing(VerdictQueue()) as queue,
            contextlib.closing(NoteQueue()) as self.notes,
            contextlib.closing(Service(queue, self.notes, load_settings(self.config))),
        ):
            yield queue


def with_id(raw, verdict_id):
    return f"X-Baleen-Id: {verdict_id}\n".encode() + raw


def record(queue, raw, *, spam, facts=None, score=None, action=None, grounds=None):
    """Queue a verdict as a worker does, and return the message as it would be delivered."""
    verdict_id, message = new_id(), parse(raw)
    assert queue.record(
        id=verdict_id,
        queue_id="Q1",
        score=score or (9.0 if spam else -3.0),
        spam=spam,
        action=action or ("tag" if spam else "accept"),
        model="m1",
        body=split(raw)[1].replace(b"\n", b"\r\n"),
        audit_probability=float(spam),
        facts=facts or Facts(),
        authors=message.authors,
        description=describe(message, ()),
        grounds=grounds or Grounds(),
    )
    return with_id(raw, verdict_id)


def send(daemon, raw):
    """Scan a message with a real daemon, and return it as it would be delivered."""
    with daemon.client() as client:
        return with_id(raw, client.scan(raw).header("X-Baleen-Id"))


def with_sources(model, *sources):
    manifest = msgspec.structs.replace(model.manifest, sources=sources)
    return Model(manifest, model.classifier, model.evidence, model.typical)
