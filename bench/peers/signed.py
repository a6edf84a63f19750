"""Baleen and Rspamd as milters that check SPF, DKIM and DMARC, on signed mail and one resolver.

Each message is signed for the domain in its From, and comes from an address there. Every domain
has its own records, so both caches miss as often as the corpus has a new sender.
"""

import contextlib
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import dkim

from baleen_core.message import parse
from baleen_core.sender.domains import domain_of
from bench.filters.rspamd import Rspamd
from bench.isolation import OUTSIDE_ADDRESS
from bench.peers.milters import STREAM, Lane, race, report, send
from bench.peers.run import Run, paths, progress
from bench.streams import evenly
from rigs import ServerError
from rigs.daemon import Daemon
from rigs.mta import on_the_wire
from rigs.postfix import Postfix
from rigs.unbound import Unbound, txt

MESSAGES = 1000
SIGNED = [b"from", b"to", b"subject", b"date", b"message-id", b"mime-version", b"content-type"]
PROVIDER = "_spf.provider.example.net"
PASSES = (b"spf=pass", b"dkim=pass", b"dmarc=pass")


def measure(run: Run) -> Iterator[str]:
    stream = run.stream(STREAM, "rspamd")
    key = subprocess.check_output(["openssl", "genrsa", "2048"], stderr=subprocess.DEVNULL)
    mail = [one for path in paths(evenly(stream.test, MESSAGES)) if (one := signed(path, key))]
    with contextlib.ExitStack() as stack:
        dns = stack.enter_context(Unbound(records({domain for domain, _ in mail}, key)))
        daemon = stack.enter_context(Daemon(run.model(STREAM), dns=dns.port))
        progress("rspamd is learning")
        rspamd = stack.enter_context(Rspamd(run.work / "hyperscan", dns=dns.port))
        rspamd.learn(stream.train)
        lanes = {
            "baleen": Lane(daemon.postfix_socket, [daemon.process.pid]),
            "rspamd": Lane(rspamd.milter(), rspamd.pids),
        }
        postfix = stack.enter_context(Postfix(services=[lane.service for lane in lanes.values()]))
        for name, lane in lanes.items():
            send(lane.port, [data for _, data in mail[:5]])
            delivered = b"".join(path.read_bytes() for path in postfix.delivered(1))
            if not all(result in delivered for result in PASSES):
                raise ServerError(f"{name} doesn't make all three checks:\n{delivered[:2000]!r}")
            postfix.wait_for(lambda: not postfix.queued(), "its queue was empty")
            for path in postfix.delivered():
                path.unlink()
        costs = race(lanes, [data for _, data in mail], 1)
        passed = daemon.metric("baleen_authentication_total", method="dkim", result="pass")
        progress(f"{passed:.0f} of {daemon.metric('baleen_messages_total'):.0f} signatures passed")
        yield report(f"With SPF, DKIM and DMARC: {len(mail):,} signed messages", lanes, costs)


def signed(path: Path, key: bytes) -> tuple[str, bytes] | None:
    """The From domain and the message as SMTP data, unless it is too broken to sign."""
    raw = on_the_wire(path.read_bytes()).removesuffix(b"\r\n") + b"\r\n"
    domain = domain_of(parse(raw).sender)
    if not re.fullmatch(r"([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)+[a-z]+", domain):
        return None
    try:
        field = dkim.sign(
            raw, b"s", domain.encode(), key, canonicalize=(b"relaxed",) * 2, include_headers=SIGNED
        )
    except dkim.DKIMException:
        return None
    lines = re.sub(rb"(?m)^\.", b"..", field + raw)
    return domain, b"X-Bench-Sender: bounces@%b\r\n%b.\r\n" % (domain.encode(), lines)


def records(domains: set[str], key: bytes) -> Iterator[str]:
    pem = subprocess.check_output(["openssl", "pkey", "-pubout"], input=key).decode()
    public = "".join(pem.splitlines()[1:-1])
    others = " ".join(f"ip4:198.51.{number}.0/24" for number in range(10))
    yield txt(PROVIDER, f"v=spf1 {others} ip4:{OUTSIDE_ADDRESS} ~all")
    for domain in domains:
        yield txt(domain, f"v=spf1 include:{PROVIDER} -all")
        yield txt(f"s._domainkey.{domain}", f"v=DKIM1; n={domain}; p={public}")  # No two alike.
        yield txt(f"_dmarc.{domain}", "v=DMARC1; p=reject")
