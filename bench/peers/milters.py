"""Baleen and Rspamd as milters, each behind its own port of one private Postfix.

They take turns, a block of messages each, so that they share whatever else the machine
is doing. Baleen runs with its default settings: ledger, metrics and log on.
"""

import contextlib
import re
import smtplib
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bench import empty_milter, usage
from bench.filters.rspamd import Rspamd
from bench.isolation import OUTSIDE_ADDRESS
from bench.peers import loads, signing
from bench.peers.figures import table
from bench.peers.run import Run, progress
from rigs import ServerError
from rigs.daemon import Daemon
from rigs.mta import HELO, RECIPIENT, SENDER, on_the_wire
from rigs.postfix import Postfix
from rigs.server import LOOPBACK, Server, accepts, free_port
from rigs.unbound import Unbound

EMPTY = "empty pymilter"
KEPT = "kept@example.test"  # Mail for the usual recipient is thrown away.
DISCARDING = f"inline:{{{RECIPIENT}=discard:}}"
WARMING_SHARE = 30
WARMING_INVOICES = 12  # A worker starts its reader once, at its first attachment.
QUIET_COUNT = 30
BLOCK = 250
SETTLING = 3.0  # Seconds for work done after the reply, such as the ledger's, to be counted.
RETURN_PATH = re.compile(rb"X-Bench-Sender: (\S+)")  # At the top of a message, its MAIL FROM.
VERDICTS = (250, 554)  # Rspamd rejects by default.


class EmptyMilter(Server):
    @property
    def socket(self) -> Path:
        return self.directory / "milter.sock"

    def _start(self) -> None:
        self.spawn([sys.executable, empty_milter.__file__, f"unix:{self.socket}"])
        self.wait_for(lambda: accepts(self.socket), "it listened")
        self.socket.chmod(0o666)


@dataclass
class Lane:
    """One milter, and the port on which Postfix uses it."""

    socket: str
    pids: list[int]
    port: int = field(default_factory=free_port)

    @property
    def service(self) -> str:
        return f"{LOOPBACK}:{self.port} inet n - n - - smtpd -o smtpd_milters={self.socket}"


@dataclass
class Load:
    title: str
    mail: list[bytes]
    checked: bool = False  # with SPF, DKIM and DMARC
    session: int = 1  # messages to a connection
    pause: float = 0.0  # seconds between messages


def measure(run: Run) -> Iterator[str]:
    key = signing.new_key()
    chosen, domains = _loads(run, key)
    with contextlib.ExitStack() as stack:
        dns = stack.enter_context(Unbound(signing.records(domains, key)))
        lanes = {False: dict(start(run, stack, None)), True: dict(start(run, stack, dns.port))}
        services = [lane.service for some in lanes.values() for lane in some.values()]
        settings = {"message_size_limit": "20000000", "transport_maps": DISCARDING}
        postfix = stack.enter_context(Postfix(services=services, settings=settings))
        _check_that_they_verify(postfix, lanes[True], next(one for one in chosen if one.checked))
        rows = []
        for load in chosen:
            progress(f"sending {load.title}")
            rows.append(_row(load, race(lanes[load.checked], load)))
            progress(" | ".join(rows[-1]))
        heads = ["Mail", "Messages", "Baleen, ms", "Rspamd, ms", "Ratio", "An empty pymilter, ms"]
        yield table("CPU for each message", [*heads, "p99 of the wait, ms"], rows)
        used = [[name, f"{usage.memory(one.pids)[0]:.0f}"] for name, one in lanes[True].items()]
        yield table("Memory of all processes", ["Milter", "MB"], used)


def _loads(run: Run, key: bytes) -> tuple[list[Load], set[str]]:
    """The loads, and the domains that sign some of them."""
    old, html = loads.old_mail(run), loads.html_mail()
    signed = [
        [one for raw in mail if (one := signing.signed(raw, key))] for mail in (old[::3], html)
    ]
    signed_old, signed_html = ([raw for _, raw in mail] for mail in signed)
    quiet = signed_html[:: len(signed_html) // QUIET_COUNT][:QUIET_COUNT]
    chosen = [
        Load("Old mail", old),
        Load(f"Old mail, {BLOCK} to a connection", old, session=BLOCK),
        Load("HTML mail", html),
        Load("Old mail, signed and checked", signed_old, checked=True),
        Load("HTML mail, signed and checked", signed_html, checked=True),
        Load("With an invoice of one page", loads.with_invoices()),
        Load("With a PDF of 5 MB", loads.with_large_files()),
        Load("HTML mail, signed and checked, one every 5 s", quiet, checked=True, pause=5.0),
    ]
    return chosen, {domain for mail in signed for domain, _ in mail}


def start(run: Run, stack: contextlib.ExitStack, dns: int | None) -> Iterator[tuple[str, Lane]]:
    empty = stack.enter_context(EmptyMilter())
    yield EMPTY, Lane(f"unix:{empty.socket}", [process.pid for process in empty.processes])
    daemon = stack.enter_context(Daemon(run.model(loads.STREAM), dns=dns))
    yield "baleen", Lane(daemon.postfix_socket, [daemon.process.pid])
    progress("rspamd is learning")
    rspamd = stack.enter_context(Rspamd(run.work / "hyperscan", dns=dns))
    rspamd.learn(run.stream(loads.STREAM, "rspamd").train)
    yield "rspamd", Lane(rspamd.milter(), rspamd.pids)


def _check_that_they_verify(postfix: Postfix, lanes: dict[str, Lane], load: Load) -> None:
    for name in ("baleen", "rspamd"):
        send(lanes[name].port, list(map(smtp_data, load.mail[:5])), KEPT)
        delivered = b"".join(path.read_bytes() for path in postfix.delivered(1))
        if not all(result in delivered for result in signing.PASSES):
            raise ServerError(f"{name} doesn't make all three checks:\n{delivered[:2000]!r}")
        postfix.wait_for(lambda: not postfix.queued(), "its queue was empty")
        for path in postfix.delivered():
            path.unlink()


def race(lanes: dict[str, Lane], load: Load) -> dict[str, tuple[float, float]]:
    """Each milter's CPU per message, and Postfix's p99 at the end of DATA, in milliseconds."""
    mail = list(map(smtp_data, load.mail))
    for lane in lanes.values():
        send(lane.port, mail[: len(mail) // WARMING_SHARE + 1])
        for raw in loads.with_invoices()[:WARMING_INVOICES]:
            send(lane.port, [smtp_data(raw)])
    time.sleep(SETTLING)
    before = {name: usage.running_cpu(lane.pids) for name, lane in lanes.items()}
    waits: dict[str, list[float]] = {name: [] for name in lanes}
    for block in chunks(mail, 1 if load.pause else BLOCK):
        for name, lane in lanes.items():
            for some in chunks(block, load.session):
                waits[name] += send(lane.port, some)
        time.sleep(load.pause)
    time.sleep(0 if load.pause else SETTLING)
    used = {name: usage.running_cpu(lane.pids) - before[name] for name, lane in lanes.items()}
    return {
        name: (1000 * used[name] / len(mail), 1000 * float(np.quantile(waits[name], 0.99)))
        for name in lanes
    }


def _row(load: Load, costs: dict[str, tuple[float, float]]) -> list[str]:
    (ours, our_wait), (theirs, their_wait) = costs["baleen"], costs["rspamd"]
    cpu = [f"{value:.2f}" for value in (ours, theirs, ours / theirs, costs[EMPTY][0])]
    return [load.title, f"{len(load.mail):,}", *cpu, f"{our_wait:.0f} / {their_wait:.0f}"]


def chunks(mail: list[bytes], size: int) -> list[list[bytes]]:
    return [mail[start : start + size] for start in range(0, len(mail), size)]


def smtp_data(raw: bytes) -> bytes:
    lines = re.sub(rb"(?m)^\.", b"..", on_the_wire(raw))
    return lines.removesuffix(b"\r\n") + b"\r\n.\r\n"


def send(port: int, mail: list[bytes], recipient: str = RECIPIENT) -> list[float]:
    """Send mail over one connection. Return the seconds from each one's data to the reply."""
    waits = []
    with smtplib.SMTP(LOOPBACK, port, HELO, source_address=(OUTSIDE_ADDRESS, 0)) as session:
        session.ehlo()
        for data in mail:
            session.mail(found[1].decode() if (found := RETURN_PATH.match(data)) else SENDER)
            session.rcpt(recipient)
            session.docmd("DATA")
            started = time.perf_counter()
            session.send(data)
            code, text = session.getreply()
            waits.append(time.perf_counter() - started)
            if code not in VERDICTS:
                raise ServerError(f"Postfix answered {code} {text!r}")
    return waits
