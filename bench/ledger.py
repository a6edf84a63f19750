"""What the ledger costs for each message, on SQLite and on a private PostgreSQL.

    python -m bench.ledger [--rate N] [--seconds N] [--verdicts N] [--only DATABASE]

The service is the daemon's own, fed through its queue at a steady rate. Its times are CPU times.
Then the ledger is filled, and `why` and `history` are timed on it, from their start to their exit.
"""

import argparse
import contextlib
import itertools
import random
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec
import psutil

from baleen_core.days import DAY_SECONDS
from baleen_core.memory.reader import NoteQueue
from baleen_core.model.model import STARTER, Model
from baleen_core.sender.facts import Check, Facts
from baleen_core.settings import Settings
from baleen_core.settings.storage import LedgerSettings
from baleen_core.store.ledger import verdicts
from baleen_core.store.ledger.backlog import Backlog
from baleen_core.store.ledger.database import Database
from baleen_core.store.ledger.queue import Grounds, VerdictQueue, new_id
from baleen_core.store.ledger.summary import COMPARED_BANDS, Description
from baleen_milter.process.ledger_service import Service
from baleen_trainer.site.access import open_site
from rigs.postgresql import PostgreSQL

BALEEN = str(Path(sys.executable).with_name("baleen"))
MODEL = Model.load(STARTER).manifest.id
GROUNDS = Grounds(5.0, "wording:+4.1,links-all-foreign:+1.3,no-agreement:+0.8,first-mail:+0.0")
BUSY = "sales@example.test"  # It gets every other message.
BODY = b"Please find the minutes of Thursday's meeting below, with the actions.\r\n" * 140  # 10 KB
BURST_SECONDS = 0.05
REPORT_RUNS, WHY_RUNS = 20, 5
FILLED_DAYS, FILLED_AT_ONCE = 44, 1000
MICRO = 1e6
# Subjects are runs of the manual's words, so their letters are as uneven as a language's.
MANUAL = sorted(Path(__file__).parents[1].glob("docs/*.md"))
WORDS = re.findall(r"[A-Za-z]+", " ".join(page.read_text() for page in MANUAL))
SUBJECT_WORDS = 9


def description(number: int) -> Description:
    start = number * 7919 % (len(WORDS) - SUBJECT_WORDS)
    subject = " ".join(WORDS[start : start + SUBJECT_WORDS]) if number else "Your parcel from DHL"
    bands = [b"%020d" % (number * COMPARED_BANDS + band) for band in range(COMPARED_BANDS)]
    return Description(subject, f"{number}@out.example", bands)


def record(queue: VerdictQueue, number: int, verdict_id: str, body: bytes = BODY) -> None:
    """Each verdict has a sender of its own, in one of 50,000 domains."""
    spam, domain = number % 2 == 0, f"shop{number % 50_000}.example"
    facts = Facts(
        client="203.0.113.4",
        helo=f"out.{domain}",
        sender=f"bounce{number}@mail.{domain}",
        recipients=(BUSY if spam else f"user{number % 999}@example.test",),
        checks=(Check("spf", f"mail.{domain}", "pass"), Check("dmarc", domain, "pass")),
    )
    queue.record(
        id=verdict_id,
        queue_id=queue_id(number),
        score=number % 20 - 5,
        spam=spam,
        action="tag" if spam else "accept",
        model=MODEL,
        body=body,
        audit_probability=float(spam),
        facts=facts,
        authors=[f"news{number}@{domain}"],
        grounds=GROUNDS,
        description=description(number),
    )


def queue_id(number: int) -> str:
    return random.Random(number).randbytes(5).hex().upper()


def feed(state_dir: Path, settings: LedgerSettings, count: int, rate: int) -> tuple[float, float]:
    """Return the CPU seconds of the worker's part and of the service's."""
    burst = max(round(rate * BURST_SECONDS), 1)
    with contextlib.closing(VerdictQueue()) as queue:
        whole = Settings(state_dir=state_dir, ledger=settings)
        process_start, worker_start = time.process_time(), time.thread_time()
        service = Service(queue, NoteQueue(), whole)
        for number in range(count):
            record(queue, number, new_id())
            if number % burst == 0:
                time.sleep(burst / rate)
        worker = time.thread_time() - worker_start
        service.close()
        total = time.process_time() - process_start
    with open_site(state_dir, settings) as site:
        counts = site.window().total
    if counts.passed + counts.flagged != count:
        raise SystemExit(f"only {counts.passed + counts.flagged} of {count} verdicts were written")
    return worker, total - worker


def fill(state_dir: Path, settings: LedgerSettings, count: int) -> str:
    """Write verdicts spread over the last weeks. Return the oldest one's id."""
    start, step = time.time() - FILLED_DAYS * DAY_SECONDS, FILLED_DAYS * DAY_SECONDS / count
    oldest = new_id(start)
    with (
        contextlib.closing(VerdictQueue()) as queue,
        contextlib.closing(Database(state_dir, settings)) as database,
    ):
        for first in range(0, count, FILLED_AT_ONCE):
            numbers = range(first, min(first + FILLED_AT_ONCE, count))
            for number in numbers:
                record(
                    queue,
                    number,
                    new_id(start + number * step) if number else oldest,
                    b"Hi %d" % number,
                )
            batches = Backlog(state_dir, queue, settings.subjects).batches()
            taken = zip(numbers, itertools.chain.from_iterable(batches), strict=True)
            verdicts.write(
                database, [msgspec.structs.replace(v, time=start + n * step) for n, v in taken]
            )
    return oldest


def measure_searches(state_dir: Path, settings: LedgerSettings, count: int, oldest: str) -> None:
    config, message = state_dir / "toml", state_dir / "eml"
    config.write_text(f'ledger.url = "{settings.url}"' if settings.url else "")
    message.write_bytes(b"From: news0@shop0.example\n\nHi 0\n")
    site = ["--config", str(config), "--state-dir", str(state_dir)]
    for name, *key in (
        ("a queue id", queue_id(0)),
        ("a Baleen id", oldest),
        ("a sender seen once", "news0@shop0.example"),
        ("a rare domain", "shop0.example"),
        ("a recipient of half the mail", BUSY),
        ("the domain of all the mail", "example.test"),
        ("the same with --json", "example.test", "--json"),
        ("a message without an id", str(message)),
    ):
        print_times(
            f"  why, among {count:,} verdicts, {name}", [BALEEN, "why", *site, *key], WHY_RUNS
        )
    # A search that finds little is the slowest, since it goes through all the verdicts.
    for options in (
        "",
        "--json",
        f"--to {BUSY} --since 7d --spam",
        "--until 40d",
        "--from news0@shop0.example",
        "--from shop0.example",
        "--from example.test",
        "--to user1@example.test",
        "--to nobody@example.test",
        f"--to {BUSY} --ham",
        "--subject parcel",
        "--subject dhl",
        "--subject rest",
        "--subject thinking",
        "--min-score 50",
        "--fate rejected",
        "--fate released",
        f"--like {oldest}",
        f"--like {message}",
    ):
        command = [BALEEN, "history", *site, *options.split()]
        print_times(f"  history, among {count:,} verdicts, {options}", command, WHY_RUNS)


def measure_sqlite(state_dir: Path, count: int, rate: int, filled: int) -> None:
    worker, service = feed(state_dir, LedgerSettings(), count, rate)
    size = (state_dir / "ledger.sqlite").stat().st_size
    print(
        f"SQLite, for each verdict: worker {worker / count * MICRO:.0f} µs, "
        f"service {service / count * MICRO:.0f} µs, {size / count:.0f} bytes"
    )
    measure_searches(state_dir, LedgerSettings(), filled, fill(state_dir, LedgerSettings(), filled))


def measure_postgresql(state_dir: Path, count: int, rate: int, filled: int) -> None:
    with PostgreSQL(durable=True) as server:
        settings = LedgerSettings(url=server.empty_database())
        log_start, cpu_start = server.sql("SELECT pg_current_wal_lsn()"), server_cpu(server)
        worker, service = feed(state_dir, settings, count, rate)
        log = float(server.sql(f"SELECT pg_current_wal_lsn() - '{log_start}'"))
        tables = ("verdicts", "names", "summaries")
        sizes = " + ".join(f"pg_total_relation_size('{table}')" for table in tables)
        size = int(server.sql(f"SELECT {sizes}", settings.url))
        cpu = server_cpu(server) - cpu_start
        print(
            f"PostgreSQL, for each verdict: worker {worker / count * MICRO:.0f} µs, "
            f"service {service / count * MICRO:.0f} µs, server {cpu / count * MICRO:.0f} µs, "
            f"{size / count:.0f} bytes, {log / count:.0f} bytes of write-ahead log"
        )
        oldest = fill(state_dir, settings, filled)
        server.sql("VACUUM ANALYZE")  # as autovacuum would have done in those weeks
        measure_searches(state_dir, settings, filled, oldest)


def server_cpu(server: PostgreSQL) -> float:
    """The CPU seconds of the server's processes, with those that have ended."""
    time.sleep(1)  # Closed connections are reaped meanwhile.
    leader = psutil.Process(server.processes[0].pid)
    return sum(sum(process.cpu_times()[:4]) for process in [leader, *leader.children()])


def measure_report(state_dir: Path) -> None:
    report = [BALEEN, "report", "--ham", "--state-dir", str(state_dir)]
    for name, command in (
        ("baleen report --whole", [*report, "--whole"]),
        ("baleen report", report),
        ("starting Python", [sys.executable, "-c", "pass"]),
    ):
        print_times(name, command, REPORT_RUNS)


def print_times(name: str, command: list[str], runs: int) -> None:
    walls, cpus = zip(*(time_once(command) for _ in range(runs)), strict=True)
    wall, cpu = statistics.median(walls), statistics.median(cpus)
    print(f"{name}: {wall:.2f} s, of which CPU {cpu:.2f} s (medians)", flush=True)


def time_once(command: list[str]) -> tuple[float, float]:
    def children_cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    wall, cpu = time.perf_counter(), children_cpu()
    subprocess.run(command, input=b"Subject: a\n\n" + BODY, capture_output=True, check=True)
    return time.perf_counter() - wall, children_cpu() - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure what the ledger costs.")
    parser.add_argument("--rate", type=int, default=1000, metavar="N", help="messages a second")
    parser.add_argument("--seconds", type=int, default=60, metavar="N", help="for each database")
    parser.add_argument("--verdicts", type=int, default=10**6, metavar="N", help="to search among")
    parser.add_argument("--only", choices=("sqlite", "postgresql"), help="measure one database")
    args = parser.parse_args()
    count, rate = args.rate * args.seconds, args.rate
    with tempfile.TemporaryDirectory() as folder:
        for name, measure in (("sqlite", measure_sqlite), ("postgresql", measure_postgresql)):
            if args.only in (None, name):
                Path(folder, name).mkdir()
                measure(Path(folder, name), count, rate, args.verdicts)
        measure_report(Path(folder, "reports"))


if __name__ == "__main__":
    main()
