"""What memory costs a daemon with a million senders in it, and how soon it stops a campaign.

    python -m bench.memory [--senders N] [--messages N]

Two daemons, one with `memory.enabled = false`, take turns at the same mail from one Postfix. It
needs root, for its network namespace and its Postfix.
"""

import argparse
import contextlib
import math
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import dkim

from baleen_core.columns.analysis import Analysis
from baleen_core.memory import history, reports
from baleen_core.memory.table import NAME, today
from baleen_core.memory.traits import BANDS, PROVEN, Traits, digest, person, traits_of
from baleen_core.message import Message, parse
from baleen_core.sender.facts import Facts
from baleen_core.settings.storage import LedgerSettings, MemorySettings
from baleen_core.verdict_fields import ID, STATUS
from baleen_trainer.admin.doctor.milter_client import Envelope
from baleen_trainer.folds import evenly
from baleen_trainer.site.access import Site
from bench import streams, usage
from bench.isolation import OUTSIDE_ADDRESS, isolate
from bench.peers.loads import STREAM
from bench.peers.milters import Lane, Load, race
from bench.peers.run import paths
from bench.peers.signing import records
from rigs import ServerError, Unavailable, packages
from rigs.daemon import Daemon
from rigs.mta import RECIPIENT, on_the_wire
from rigs.postfix import Postfix
from rigs.postgresql import PostgreSQL
from rigs.unbound import Unbound

BALEEN = Path(sys.executable).with_name("baleen")
SENDERS_OF_A_DOMAIN, SENDERS_OF_A_NETWORK = 3, 10
REPORTED_ONE_IN = 200
KNOWN_DAYS = 5
ROUNDS, CAMPAIGNS, DOMAINS = 3, 10, 300
TRIED = 200  # spam texts, of which the model misses some
POLL_SECONDS, LONGEST_SECONDS = 0.1, 10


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
        for senders_of_a_kind, days in ((strangers(senders), 1), (known, KNOWN_DAYS)):
            for number, traits in enumerate(senders_of_a_kind):
                for age in range(days, 0, -1):
                    history.note_scanned(store, traits, 0.0, day - age)
                if number % REPORTED_ONE_IN == 0:
                    reports.note_report(store, traits, report, time.time())


def measure_cost(senders: int, messages: int) -> None:
    chosen = paths(evenly(streams.load(STREAM).test, messages))
    mail = [path.read_bytes() for path in chosen]
    with Daemon() as on, Daemon(None, "memory.enabled = false") as off:
        on.stop()
        fill(on.state_dir, senders, chosen)
        on.restart()
        daemons = {"on": on, "off": off}
        lanes = {name: Lane(d.postfix_socket, [d.process.pid]) for name, d in daemons.items()}
        services = [lane.service for lane in lanes.values()]
        with Postfix(services=services, settings={"virtual_transport": "discard"}):
            rounds = [race(lanes, Load("", mail)) for _ in range(ROUNDS)]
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


def scanned(daemon: Daemon, raw: bytes, user: str) -> tuple[bool, bytes]:
    """Whether it is spam, and the message as delivered."""
    envelope = Envelope(parse(raw).sender.encode(), [f"{user}@example.test".encode()], {}, "Q")
    with daemon.client(OUTSIDE_ADDRESS) as client:
        outcome = client.scan(raw, envelope)
    spam = (outcome.header(STATUS) or "").startswith("Yes")
    return spam, f"{ID}: {outcome.header(ID)}\r\n".encode() + raw


def copies_of(spam: Message, key: bytes, first_domain: int) -> Iterator[bytes]:
    for number in range(first_domain, first_domain + DOMAINS):
        domain = f"host{number}.example"
        fields = f"From: info@{domain}\nTo: {RECIPIENT}\nSubject: {spam.subject}\n"
        raw = on_the_wire(f"{fields}\n{spam.text}\nRef {number}\n".encode(errors="replace"))
        yield dkim.sign(raw, b"s", domain.encode(), key) + raw


def campaigns(daemon: Daemon, key: bytes) -> Iterator[Iterator[bytes]]:
    """Real spam that the model misses, each copy signed by another domain."""
    found = 0
    for sample in evenly([s for s in streams.load("lists").test if s.spam], TRIED):
        copies = copies_of(parse(sample.path.read_bytes()), key, found * DOMAINS)
        if found < CAMPAIGNS and not scanned(daemon, next(copies), "cat")[0]:
            found += 1
            yield copies


def seconds_to_stop(first: Daemon, second: Daemon, copies: Iterator[bytes]) -> float:
    """From the second user's `baleen report` on one host, until the other junks a third's copy."""
    site = ["--config", str(first.config), "--state-dir", str(first.state_dir)]
    for user in ("ann", "bob"):
        delivered, started = scanned(first, next(copies), user)[1], time.monotonic()
        report = [str(BALEEN), "report", "--spam", "--reporter", user, *site]
        subprocess.run(report, input=delivered, capture_output=True, check=True)
    while time.monotonic() - started < LONGEST_SECONDS:
        if scanned(second, next(copies), "cat")[0]:
            return time.monotonic() - started
        time.sleep(POLL_SECONDS)
    return math.inf


def measure_delay(title: str, first: Daemon, second: Daemon, key: bytes) -> None:
    delays = [seconds_to_stop(first, second, copies) for copies in campaigns(first, key)]
    if not (stopped := list(filter(math.isfinite, delays))):
        raise ServerError("no campaign was stopped")
    print(
        f"From a campaign's second report to its end, {title}: "
        f"median {statistics.median(stopped):.1f} s, "
        f"at most {max(stopped):.1f} s; {len(stopped)} of {len(delays)} were stopped"
    )


def measure_delays() -> None:
    key = subprocess.check_output(["openssl", "genrsa", "2048"], stderr=subprocess.DEVNULL)
    domains = {f"host{number}.example" for number in range(CAMPAIGNS * DOMAINS)}
    with Unbound(records(domains, key)) as dns, PostgreSQL(durable=True) as database:
        with Daemon(dns=dns.port) as daemon:
            measure_delay("on one host", daemon, daemon, key)
        shared = f'ledger.url = "{database.empty_database()}"'
        with (
            Daemon(None, shared, dns=dns.port) as first,
            Daemon(None, shared, dns=dns.port) as second,
        ):
            measure_delay("across two hosts", first, second, key)


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure what memory costs, and how soon it acts.")
    parser.add_argument("--senders", type=int, default=10**6, metavar="N", help="to remember")
    parser.add_argument("--messages", type=int, default=2000, metavar="N", help="in each round")
    args = parser.parse_args()
    for server in ("postfix", "postgresql"):
        packages.fetch(server)
    isolate()
    measure_cost(args.senders, args.messages)
    measure_delays()


if __name__ == "__main__":
    try:
        main()
    except (Unavailable, ServerError) as error:
        raise SystemExit(f"bench.memory: {error}") from error
