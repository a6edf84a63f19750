"""What the ledger costs for each message, on SQLite and on a private PostgreSQL.

    python -m bench.ledger [--rate N] [--seconds N]

The service is the daemon's own, fed through its pipe at a steady rate. Its times are CPU times.
"""

import argparse
import contextlib
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

from baleen_core.facts import Facts
from baleen_core.ledger.queue import VerdictQueue, new_id
from baleen_core.ledger.settings import LedgerSettings
from baleen_core.site.access import open_site
from baleen_milter.process.ledger_service import serve
from rigs.postgresql import PostgreSQL

FACTS = Facts("203.0.113.4", "out.example.org", False, "ann@example.org", ("bob@example.test",))
BODY = b"Please find the minutes of Thursday's meeting below, with the actions.\r\n" * 140  # 10 KB
BURST_SECONDS = 0.05
REPORT_RUNS = 20
MICRO = 1e6


def feed(state_dir: Path, settings: LedgerSettings, count: int, rate: int) -> tuple[float, float]:
    """Return the CPU seconds of the worker's part and of the service's."""
    stop, burst = threading.Event(), max(round(rate * BURST_SECONDS), 1)
    with contextlib.closing(VerdictQueue()) as queue:
        service = threading.Thread(target=serve, args=(queue, state_dir, settings, stop))
        process_start, worker_start = time.process_time(), time.thread_time()
        service.start()
        for number in range(count):
            spam = number % 2 == 0
            queue.record(
                id=new_id(),
                queue_id=f"4X{number:09}",
                score=number % 20 - 5,
                spam=spam,
                action="tag" if spam else "accept",
                model="0123456789ab",
                body=BODY,
                audit_probability=float(spam),
                facts=FACTS,
            )
            if number % burst == 0:
                time.sleep(burst / rate)
        worker = time.thread_time() - worker_start
        stop.set()
        service.join()
        total = time.process_time() - process_start
    with open_site(state_dir, settings) as site:
        counts = site.window().total
    if counts.passed + counts.flagged != count:
        raise SystemExit(f"only {counts.passed + counts.flagged} of {count} verdicts were written")
    return worker, total - worker


def measure_sqlite(state_dir: Path, count: int, rate: int) -> None:
    worker, service = feed(state_dir, LedgerSettings(), count, rate)
    size = (state_dir / "ledger.sqlite").stat().st_size
    print(
        f"SQLite, for each verdict: worker {worker / count * MICRO:.0f} µs, "
        f"service {service / count * MICRO:.0f} µs, {size / count:.0f} bytes"
    )


def measure_postgresql(state_dir: Path, count: int, rate: int) -> None:
    with PostgreSQL(durable=True) as server:
        settings = LedgerSettings(url=server.empty_database())
        log_start, cpu_start = server.sql("SELECT pg_current_wal_lsn()"), server_cpu(server)
        worker, service = feed(state_dir, settings, count, rate)
        log = float(server.sql(f"SELECT pg_current_wal_lsn() - '{log_start}'"))
        size = int(server.sql("SELECT pg_total_relation_size('verdicts')", settings.url))
        cpu = server_cpu(server) - cpu_start
    print(
        f"PostgreSQL, for each verdict: worker {worker / count * MICRO:.0f} µs, "
        f"service {service / count * MICRO:.0f} µs, server {cpu / count * MICRO:.0f} µs, "
        f"{size / count:.0f} bytes, {log / count:.0f} bytes of write-ahead log"
    )


def server_cpu(server: PostgreSQL) -> float:
    """The CPU seconds of the server's processes, with those that have ended."""
    time.sleep(1)  # Closed connections are reaped meanwhile.
    leader = psutil.Process(server.processes[0].pid)
    return sum(sum(process.cpu_times()[:4]) for process in [leader, *leader.children()])


def measure_report(state_dir: Path) -> None:
    report = [str(Path(sys.executable).with_name("baleen")), "report", "--ham"]
    report += ["--state-dir", str(state_dir)]
    for name, command in (
        ("baleen report --whole", [*report, "--whole"]),
        ("baleen report", report),
        ("starting Python", [sys.executable, "-c", "pass"]),
    ):
        walls, cpus = zip(*(time_once(command) for _ in range(REPORT_RUNS)), strict=True)
        wall, cpu = statistics.median(walls), statistics.median(cpus)
        print(f"{name}: {wall:.2f} s, of which CPU {cpu:.2f} s (medians)")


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
    args = parser.parse_args()
    count, rate = args.rate * args.seconds, args.rate
    with tempfile.TemporaryDirectory() as folder:
        for name in ("sqlite", "postgresql"):
            Path(folder, name).mkdir()
        measure_sqlite(Path(folder, "sqlite"), count, rate)
        measure_postgresql(Path(folder, "postgresql"), count, rate)
        measure_report(Path(folder, "sqlite"))


if __name__ == "__main__":
    main()
