"""The filters as milters, each behind its own port of one private Postfix.

The fast ones take turns, a block of messages each, so that they share whatever else the machine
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
from bench.filters.spamassassin import SpamAssassin
from bench.isolation import OUTSIDE_ADDRESS
from bench.peers.figures import table
from bench.peers.run import Run, paths, progress
from bench.streams import evenly
from rigs import ServerError
from rigs.daemon import Daemon
from rigs.mta import HELO, RECIPIENT, SENDER, on_the_wire
from rigs.postfix import Postfix
from rigs.server import LOOPBACK, Server, accepts, free_port

STREAM = "spamassassin"
EMPTY = "empty pymilter"
SLOW_SAMPLE = 300  # Messages for SpamAssassin, spread evenly over the half.
WARM_UP = 50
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


def measure(run: Run) -> Iterator[str]:
    test = run.stream(STREAM, "rspamd").test
    mail = [smtp_data(path) for path in paths(test)]
    sample = [smtp_data(path) for path in paths(evenly(test, SLOW_SAMPLE))]
    with contextlib.ExitStack() as stack:
        lanes = dict(start(run, stack))
        services = [lane.service for lane in lanes.values()]
        stack.enter_context(Postfix(services=services, settings={"virtual_transport": "discard"}))
        fast = {name: lane for name, lane in lanes.items() if name != "spamassassin"}
        slow = {name: lane for name, lane in lanes.items() if name not in fast}
        for title, session in (("a connection for each", 1), (f"{BLOCK} to a connection", BLOCK)):
            progress(f"sending {title}")
            costs = race(fast, mail, session) | race(slow, sample, session)
            yield report(f"As milters: {len(mail):,} messages, {title}", lanes, costs)


def start(run: Run, stack: contextlib.ExitStack) -> Iterator[tuple[str, Lane]]:
    yield "no milter", Lane("", [])
    empty = stack.enter_context(EmptyMilter())
    yield EMPTY, Lane(f"unix:{empty.socket}", [process.pid for process in empty.processes])
    daemon = stack.enter_context(Daemon(run.model(STREAM)))
    yield "baleen", Lane(daemon.postfix_socket, [daemon.process.pid])
    for name in (name for name in run.peers if name != "bogofilter"):
        progress(f"{name} is learning")
        peer = stack.enter_context(run.peer(name))
        assert isinstance(peer, Rspamd | SpamAssassin)
        peer.learn(run.stream(STREAM, name).train)
        yield name, Lane(peer.milter(), peer.pids)


def race(lanes: dict[str, Lane], mail: list[bytes], session: int) -> dict[str, tuple[float, float]]:
    """Each milter's CPU per message, and Postfix's p99 at the end of DATA, in milliseconds."""
    for lane in lanes.values():
        send(lane.port, mail[:WARM_UP])
    time.sleep(SETTLING)
    before = {name: usage.running_cpu(lane.pids) for name, lane in lanes.items()}
    waits: dict[str, list[float]] = {name: [] for name in lanes}
    for block in chunks(mail, BLOCK):
        for name, lane in lanes.items():
            waits[name] += [
                wait for some in chunks(block, session) for wait in send(lane.port, some)
            ]
    time.sleep(SETTLING)
    used = {name: usage.running_cpu(lane.pids) - before[name] for name, lane in lanes.items()}
    return {
        name: (1000 * used[name] / len(mail), 1000 * float(np.quantile(waits[name], 0.99)))
        for name in lanes
    }


def report(title: str, lanes: dict[str, Lane], costs: dict[str, tuple[float, float]]) -> str:
    our_cpu, our_p99 = costs["baleen"]
    rows = []
    for name, (cpu, p99) in costs.items():
        total, largest = usage.memory(lanes[name].pids)
        wait = [f"{p99:.1f}", f"{our_p99 / p99:.2f}"]
        if cpu:
            rows.append(
                [
                    name,
                    f"{cpu:.2f}",
                    f"{our_cpu / cpu:.3f}",
                    *wait,
                    f"{total:.0f}",
                    f"{largest:.0f}",
                ]
            )
        else:
            rows.append([name, "", "", *wait, "", ""])
    heads = ["Milter", "CPU per message, ms", "Baleen's over it", "p99, ms", "Baleen's over it"]
    return table(title, [*heads, "All processes, MB", "Largest, MB"], rows)


def chunks(mail: list[bytes], size: int) -> list[list[bytes]]:
    return [mail[start : start + size] for start in range(0, len(mail), size)]


def smtp_data(path: Path) -> bytes:
    lines = re.sub(rb"(?m)^\.", b"..", on_the_wire(path.read_bytes()))
    return lines.removesuffix(b"\r\n") + b"\r\n.\r\n"


def send(port: int, mail: list[bytes]) -> list[float]:
    """Send mail over one connection. Return the seconds from each one's data to the reply."""
    waits = []
    with smtplib.SMTP(LOOPBACK, port, HELO, source_address=(OUTSIDE_ADDRESS, 0)) as session:
        session.ehlo()
        for data in mail:
            session.mail(found[1].decode() if (found := RETURN_PATH.match(data)) else SENDER)
            session.rcpt(RECIPIENT)
            session.docmd("DATA")
            started = time.perf_counter()
            session.send(data)
            code, text = session.getreply()
            waits.append(time.perf_counter() - started)
            if code not in VERDICTS:
                raise ServerError(f"Postfix answered {code} {text!r}")
    return waits
