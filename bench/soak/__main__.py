"""Soak the daemon behind a private Postfix, with faults. It needs root and BALEEN_CORPORA.

Prints the figures, and exits with 1 if a message was lost, duplicated or refused, a verdict or a
correction was lost, a command ended wrongly, a counter stepped back, or memory grew.
"""

import argparse
import contextlib
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from baleen_core.model.model import STARTER
from bench import streams
from bench.soak.faults import Faults
from bench.soak.feedback import Feedback
from bench.soak.traffic import CLIENT, Arrivals, Senders, with_hostile_files
from bench.soak.watch import Watch
from rigs import Unavailable
from rigs.daemon import Daemon
from rigs.imap import ImapServer
from rigs.mta import SENDER
from rigs.postfix import Postfix
from rigs.postgresql import PostgreSQL
from rigs.shipped import shipped_postfix
from rigs.unbound import Unbound, txt

SPF = f"v=spf1 ip4:{CLIENT} -all"
DISK_SIZE = "256m"  # with room for the models that training keeps
COLLECT_SECONDS = 0.5
SETTLE_SECONDS = 10  # For the ledger to catch up, once everything is mended.
MAX_GROWTH = 1.1  # From the second fifth of the run, when all is warm, to the last.

Figures = dict[str, object]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.soak", description=__doc__)
    parser.add_argument("--messages", type=int, default=200_000)
    parser.add_argument("--connections", type=int, default=100)
    parser.add_argument("--pause", type=float, default=3.0, help="seconds between faults")
    parser.add_argument("--model", type=Path, default=STARTER)
    try:
        return soak(parser.parse_args())
    except Unavailable as error:
        parser.error(str(error))


def soak(args: argparse.Namespace) -> int:
    stream = streams.load("spamassassin")
    mail = with_hostile_files([sample.path.read_bytes() for sample in stream.test])
    with contextlib.ExitStack() as stack:
        model = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "site.model"
        shutil.copy(args.model, model)
        database = stack.enter_context(PostgreSQL(durable=True))
        settings = f'ledger.url = "{database.url()}"\n'
        resolver = stack.enter_context(Unbound([txt(SENDER.partition("@")[2], SPF)]))
        disk = stack.enter_context(small_disk())
        daemon = Daemon(model, settings, state_dir=disk, dns=resolver.port)
        stack.enter_context(daemon).reload()
        feedback = Feedback(stack.enter_context(ImapServer()), daemon)
        feedback.train(stream.train)
        limits = {
            "default_process_limit": str(2 * args.connections),
            "smtpd_client_connection_count_limit": "0",  # They all come from one address.
        }
        postfix = stack.enter_context(shipped_postfix([daemon.socket], limits))
        senders = Senders(postfix, mail, args.messages, args.connections)
        arrivals, watch = Arrivals(postfix), Watch(daemon)
        faults = Faults(daemon, database, resolver, feedback, arrivals, model, args.pause)
        started = time.monotonic()
        try:
            run(postfix, senders, arrivals, faults, watch)
        except psutil.NoSuchProcess:
            told = [line for line in daemon.log().splitlines() if " verdict=" not in line]
            print("A process died by itself. The log:", *told, sep="\n", file=sys.stderr)
            return 1
        minutes = (time.monotonic() - started) / 60
        time.sleep(SETTLE_SECONDS)
        for command in ("collect", "retrain"):
            feedback.run(command, expected={0})
        failures = count_failures(senders, arrivals, watch) | count_losses(
            arrivals, feedback, database
        )
        show({"Minutes": f"{minutes:.1f}"} | count_mail(senders, arrivals) | failures)
        show(count_verdicts(daemon, watch) | {"Corrections by IMAP": feedback.corrections})
        show({name[0].upper() + name[1:]: count for name, count in faults.done.items()})
        for detail in (*senders.refused[:10], *watch.steps_back[:10], *feedback.surprises[:10]):
            print(detail, file=sys.stderr)
    return int(any(failures.values()))


@contextlib.contextmanager
def small_disk() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="baleen-disk-") as folder:
        mount = ["mount", "-t", "tmpfs", "-o", f"size={DISK_SIZE},mode=711", "baleen", folder]
        if subprocess.run(mount, check=False).returncode:
            raise Unavailable("mounting a small disk needs root")
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


def run(
    postfix: Postfix, senders: Senders, arrivals: Arrivals, faults: Faults, watch: Watch
) -> None:
    with ThreadPoolExecutor() as pool:
        breaking = pool.submit(faults.run)
        watching = pool.submit(watch.run, faults.stop)
        senders.start()
        try:
            while (senders.are_busy() or postfix.queued()) and not (
                breaking.done() or watching.done()
            ):
                time.sleep(COLLECT_SECONDS)
                arrivals.collect()
                print(f"\r{len(senders.accepted):,} sent", end="", file=sys.stderr)
        finally:
            faults.stop.set()
            print(file=sys.stderr)
        breaking.result()
        watching.result()
    arrivals.collect()


def count_mail(senders: Senders, arrivals: Arrivals) -> Figures:
    return {
        "Messages accepted": len(senders.accepted),
        "Messages aborted": len(senders.aborted),
        "Delivered with a verdict": arrivals.by_ids[1],
        "Delivered without one": arrivals.by_ids[0],
        "Delivered with a hostile attachment": arrivals.hostile,
    }


def count_failures(senders: Senders, arrivals: Arrivals, watch: Watch) -> Figures:
    memory = map(watch.memory_by_fifth, watch.memory)
    return {
        "Lost": len(senders.accepted - arrivals.copies.keys()),
        "Duplicated": sum(copies > 1 for copies in arrivals.copies.values()),
        "Refused": len(senders.refused),
        "Delivered though aborted": len(senders.aborted & arrivals.copies.keys()),
        "Delivered with two verdicts": sum(n for ids, n in arrivals.by_ids.items() if ids > 1),
        "Counters that stepped back": len(watch.steps_back),
        "Processes that grew": sum(fifths[-1] > MAX_GROWTH * fifths[1] for fifths in memory),
    }


def count_losses(arrivals: Arrivals, feedback: Feedback, database: PostgreSQL) -> Figures:
    reports = int(database.sql("SELECT count(*) FROM reports"))
    verdicts = database.sql("SELECT id FROM verdicts").split()
    return {
        "Delivered with a verdict that the ledger lacks": len(arrivals.ids.difference(verdicts)),
        "Corrections lost or invented": abs(feedback.corrections - reports),
        "Commands that ended wrongly": len(feedback.surprises),
    }


def count_verdicts(daemon: Daemon, watch: Watch) -> Figures:
    figures: Figures = {
        "Verdicts": int(daemon.metric("baleen_messages_total")),
        "Failed scans": int(daemon.metric("baleen_errors_total", stage="scan")),
        "Attachments past a limit": int(daemon.metric("baleen_limits_total", limit="attachments")),
        "Failed lookups": int(daemon.metric("baleen_dns_lookups_total", result="failed")),
        "Scrapes": watch.scrapes,
        "Scrapes cut short": watch.failed_scrapes,
    }
    for name in watch.memory:
        fifths = ", ".join(f"{megabytes:.1f}" for megabytes in watch.memory_by_fifth(name))
        figures[f"The {name}'s own memory by fifth of the run, MB"] = fifths
    return figures


def show(figures: Figures) -> None:
    for name, value in figures.items():
        print(f"{name}: {value:,}" if isinstance(value, int) else f"{name}: {value}")
    print()


if __name__ == "__main__":
    sys.exit(main())
