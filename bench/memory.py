"""What memory costs a real daemon with a million senders in it, and how soon a report takes effect.

    python -m bench.memory [--senders N] [--messages N]

Two daemons, one with `memory.enabled = false`, take turns at the same mail from one Postfix. It
needs root, for its network namespace and its Postfix.
"""

import argparse
import contextlib
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from baleen_core.columns.analysis import Analysis
from baleen_core.memory import history, reports
from baleen_core.memory.table import NAME, today
from baleen_core.memory.traits import BANDS, PROVEN, Traits, digest, person, traits_of
from baleen_core.message import parse
from baleen_core.message.verdict_fields import ID, STATUS
from baleen_core.sender.facts import Facts
from baleen_core.settings.storage import LedgerSettings, MemorySettings
from baleen_trainer.site.access import Site
from bench import streams, usage
from bench.isolation import OUTSIDE_ADDRESS, isolate
from bench.peers.milters import STREAM, Lane, race, smtp_data
from bench.peers.run import paths
from rigs import ServerError, Unavailable, packages
from rigs.daemon import Daemon
from rigs.mta import RECIPIENT
from rigs.postfix import Postfix
from rigs.postgresql import PostgreSQL
from rigs.server import PATIENCE

BALEEN = Path(sys.executable).with_name("baleen")
SENDERS_OF_A_DOMAIN, SENDERS_OF_A_NETWORK = 3, 10
REPORTED_ONE_IN = 200
KNOWN_DAYS = 5
ROUNDS, REPORTS = 3, 5
POLL_SECONDS = 0.1


def strangers(count: int) -> Iterator[Traits]:
    chance = random.Random(0)
    for number in range(count):
        domain, network = number // SENDERS_OF_A_DOMAIN, number // SENDERS_OF_A_NETWORK
        owner, address = digest(f"domain {domain}"), digest(f"sender {number}")
        bands = tuple(chance.randbytes(8) for _ in range(BANDS))
        yield Traits(owner, address, PROVEN, digest(f"network {network}"), True, False, bands, ())


def fill(state_dir: Path, senders: int, mail: list[Path]) -> None:
    """Half of the mail to come is from known senders, and some of each kind has been reported."""
    client = Facts(client=OUTSIDE_ADDRESS)
    known = [traits_of(Analysis(parse(path.read_bytes()), client)) for path in mail[::2]]
    report, day = reports.Report(True, digest("user"), [person(RECIPIENT)]), today()
    with (
        contextlib.closing(Site(state_dir, LedgerSettings())) as site,
        site.remembering(MemorySettings()) as store,
    ):
        for lot, days in ((strangers(senders), 1), (known, KNOWN_DAYS)):
            for number, traits in enumerate(lot):
                for age in range(days, 0, -1):
                    history.note_scanned(store, traits, 0.0, day - age)
                if number % REPORTED_ONE_IN == 0:
                    reports.note_report(store, traits, report, time.time())


def measure_cost(senders: int, messages: int) -> None:
    chosen = paths(streams.evenly(streams.load(STREAM).test, messages))
    mail = list(map(smtp_data, chosen))
    with Daemon() as on, Daemon(None, "memory.enabled = false") as off:
        on.stop()
        fill(on.state_dir, senders, chosen)
        on.restart()
        daemons = {"on": on, "off": off}
        lanes = {name: Lane(d.postfix_socket, [d.process.pid]) for name, d in daemons.items()}
        services = [lane.service for lane in lanes.values()]
        with Postfix(services=services, settings={"virtual_transport": "discard"}):
            rounds = [race(lanes, mail, 1) for _ in range(ROUNDS)]
        held = {name: usage.memory(lane.pids)[0] for name, lane in lanes.items()}
        size = (on.state_dir / NAME).stat().st_size / usage.MEGABYTE
        if errors := on.metric("baleen_errors_total"):
            raise ServerError(f"the daemon counted {errors:.0f} errors")
    print(f"With {senders:,} senders remembered, and {len(mail):,} messages in each round:")
    for costs in rounds:
        more, less = costs["on"][0], costs["off"][0]
        print(f"  CPU per message: {more:.2f} ms against {less:.2f}, or {more - less:.2f} ms more")
    print(
        f"  memory: {held['on']:.0f} MB against {held['off']:.0f}, or "
        f"{held['on'] - held['off']:.0f} MB more; the table's file has {size:.0f} MB"
    )


def seconds_to_effect(first: Daemon, second: Daemon, number: int) -> float:
    """From the start of `baleen report` on one daemon's host until the other junks that sender."""
    raw = b"From: ann@sender%d.example\nTo: %b\nSubject: Lunch\n\nOn Thursday?\n"
    raw %= (number, RECIPIENT.encode())

    def scanned(daemon: Daemon, field: str) -> str:
        with daemon.client() as client:
            return client.scan(raw).header(field) or ""

    if not scanned(second, STATUS).startswith("No"):
        raise ServerError("the message was spam before the report")
    delivered = f"{ID}: {scanned(first, ID)}\n".encode() + raw
    started = time.monotonic()
    site = ["--config", str(first.config), "--state-dir", str(first.state_dir)]
    report = [str(BALEEN), "report", "--spam", *site]
    subprocess.run(report, input=delivered, capture_output=True, check=True)
    while not scanned(second, STATUS).startswith("Yes"):
        if time.monotonic() - started > PATIENCE:
            raise ServerError("the report had no effect")
        time.sleep(POLL_SECONDS)
    return time.monotonic() - started


def measure_delay(title: str, first: Daemon, second: Daemon) -> None:
    delays = [seconds_to_effect(first, second, number) for number in range(REPORTS)]
    print(
        f"From a report to its effect, {title}: median {statistics.median(delays):.1f} s, "
        f"at most {max(delays):.1f} s in {REPORTS} reports"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure what memory costs, and how soon it acts.")
    parser.add_argument("--senders", type=int, default=10**6, metavar="N", help="to remember")
    parser.add_argument("--messages", type=int, default=2000, metavar="N", help="in each round")
    args = parser.parse_args()
    for server in ("postfix", "postgresql"):
        packages.fetch(server)
    isolate()
    measure_cost(args.senders, args.messages)
    with Daemon() as daemon:
        measure_delay("on one host", daemon, daemon)
    with PostgreSQL(durable=True) as database:
        shared = f'ledger.url = "{database.empty_database()}"'
        with Daemon(None, shared) as first, Daemon(None, shared) as second:
            measure_delay("across two hosts", first, second)


if __name__ == "__main__":
    try:
        main()
    except (Unavailable, ServerError) as error:
        raise SystemExit(f"bench.memory: {error}") from error
