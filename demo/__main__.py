"""Start the daemon, send it the sample mail, rescue a message, and show verdicts and metrics.

As root the mail goes by SMTP through a private Postfix, and otherwise straight to the daemon
over the milter protocol. Everything lives in temporary folders, on loopback. The daemon asks only
a private DNS server that knows the records below, or none at all.
"""

import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from email import message_from_bytes
from email.utils import parseaddr
from functools import partial
from pathlib import Path

from baleen_core.model.model import STARTER
from baleen_trainer.admin.doctor.milter_client import Envelope
from rigs import Unavailable
from rigs.daemon import PROGRAM, Daemon
from rigs.mta import DOMAIN, RECIPIENT
from rigs.postfix import Postfix
from rigs.unbound import Unbound, txt

FOLDER = Path(__file__).with_name("mail")
MAIL = sorted(FOLDER.glob("*.eml"))
RESCUED = FOLDER / "4-pills.eml"
CLIENT = "203.0.113.25"
RECORDS = [
    *(txt(domain, f"v=spf1 ip4:{CLIENT} -all") for domain in ("example.org", "example.com")),
    txt(DOMAIN, "v=spf1 ip4:192.0.2.25 -all"),
    txt(f"_dmarc.{DOMAIN}", "v=DMARC1; p=reject"),
]
SHOWN = ("X-Spam-Status", "Authentication-Results")
SERIES = (
    "baleen_messages_total",
    "baleen_overruled_total",
    "baleen_feedback_total",
    "baleen_errors_total",
    "baleen_dns_resolver_up",
    "baleen_model_info",
    "baleen_false_positive_budget",
)

# Takes a message and its envelope sender, and gives the message as it is delivered.
Route = Callable[[bytes, str], bytes]


def through_postfix(postfix: Postfix, raw: bytes, sender: str) -> bytes:
    postfix.send(raw, sender, address=CLIENT)
    return postfix.take()


def over_the_protocol(daemon: Daemon, raw: bytes, sender: str) -> bytes:
    with daemon.client(CLIENT) as client:
        added = client.scan(raw, Envelope(sender.encode())).added
    return "".join(f"{name}: {value.strip()}\n" for name, value in added).encode() + raw


def start_dns(servers: ExitStack) -> int | None:
    try:
        port = servers.enter_context(Unbound(RECORDS)).port
    except Unavailable as reason:
        print(f"DNS is off, so the forged sender goes unnoticed: {reason}.")
        return None
    print(f"A private DNS server on port {port} says that only 192.0.2.25 sends for {DOMAIN}.")
    return port


def start_route(servers: ExitStack, daemon: Daemon) -> Route:
    try:
        postfix = servers.enter_context(Postfix([daemon.postfix_socket]))
    except Unavailable as reason:
        print(f"No Postfix: {reason}.\nSending mail from {CLIENT} over the milter protocol.\n")
        return partial(over_the_protocol, daemon)
    print(f"Sending mail from {CLIENT} through a private Postfix, port {postfix.port}.\n")
    return partial(through_postfix, postfix)


def deliver(path: Path, route: Route, daemon: Daemon) -> bytes:
    """Send a message, and show its verdict."""
    raw = path.read_bytes()
    delivered = route(raw, parseaddr(message_from_bytes(raw)["From"])[1])
    message = message_from_bytes(delivered)
    if "X-Spam-Status" not in message:
        raise SystemExit(f"{path.name} got no verdict:\n{daemon.log()}")
    print(f"  {path.name}: {message['Subject']}")
    for name in filter(message.__contains__, SHOWN):
        print(f"    {name}: {' '.join(message[name].split())}")
    print()
    return delivered


def rescue(delivered: bytes, daemon: Daemon) -> None:
    """Report a message as wanted, as Dovecot does when its recipient takes it out of Junk."""
    report = ["report", "--ham", "--reporter", RECIPIENT]
    print(f"Suppose that the user did ask for {RESCUED.name}, and moves it out of Junk:\n")
    print(f"  baleen {' '.join(report)}\n")
    command = [str(PROGRAM.with_name("baleen")), *report, "--state-dir", str(daemon.state_dir)]
    subprocess.run(command, input=delivered, stdout=subprocess.DEVNULL, check=True)
    daemon.wait_for(lambda: daemon.metric("baleen_feedback_total") == 1, "it took the report")
    print("That sender's next message to this user passes, with no retraining:\n")


def show_metrics(daemon: Daemon, sent: int) -> None:
    daemon.wait_for(lambda: daemon.metric("baleen_messages_total") == sent, "all were counted")
    print(f"From http://{daemon.metrics_address}/metrics, leaving out the zeros:\n")
    for line in daemon.metrics_text().splitlines():
        if line.startswith(SERIES) and float(line.rpartition(" ")[2]):
            print(f"  {line}")


def main() -> None:
    with ExitStack() as servers:
        daemon = servers.enter_context(Daemon(STARTER, dns=start_dns(servers)))
        print(f"baleen-milter is running with the starter model, on {daemon.socket}.")
        route = start_route(servers, daemon)
        delivered = {path: deliver(path, route, daemon) for path in MAIL}
        rescue(delivered[RESCUED], daemon)
        deliver(RESCUED, route, daemon)
        show_metrics(daemon, len(MAIL) + 1)
    print("\nThe starter model catches only the plainer spam. Train on your own mail:")
    print("  .venv/bin/baleen train --mailboxes /var/vmail --out site.model")


if __name__ == "__main__":
    main()
