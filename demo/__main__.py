"""Start the daemon, send it the sample mail, and show its verdicts and metrics.

As root the mail goes by SMTP through a private Postfix, and otherwise straight to the daemon
over the milter protocol. Everything lives in temporary folders, on loopback.
"""

from collections.abc import Iterator
from email import message_from_bytes
from pathlib import Path

from baleen_core.model import STARTER
from rigs import Unavailable
from rigs.daemon import Daemon
from rigs.postfix import Postfix

MAIL = sorted(Path(__file__).with_name("mail").glob("*.eml"))
CLIENT = "203.0.113.25"
SERIES = (
    "baleen_messages_total",
    "baleen_errors_total",
    "baleen_scan_duration_seconds_count",
    "baleen_scan_duration_seconds_sum",
    "baleen_model_info",
    "baleen_false_positive_budget",
)


def through_postfix(postfix: Postfix) -> Iterator[str | None]:
    with postfix:
        print(f"Sending {len(MAIL)} messages through a private Postfix, port {postfix.port}.\n")
        for path in MAIL:
            postfix.send(path.read_bytes(), address=CLIENT)
            yield message_from_bytes(postfix.take())["X-Spam-Status"]


def over_the_protocol(daemon: Daemon) -> Iterator[str | None]:
    print(f"Sending {len(MAIL)} messages over the milter protocol.\n")
    with daemon.client() as client:
        for path in MAIL:
            yield client.scan(path.read_bytes()).header("X-Spam-Status")


def verdicts(daemon: Daemon) -> list[str | None]:
    try:
        postfix = Postfix([daemon.postfix_socket])
    except Unavailable as reason:
        print(f"No Postfix: {reason}.")
        return list(over_the_protocol(daemon))
    return list(through_postfix(postfix))


def show_metrics(daemon: Daemon) -> None:
    daemon.wait_for(lambda: daemon.metric("baleen_messages_total") == len(MAIL), "all were counted")
    print(f"From http://{daemon.metrics_address}/metrics, leaving out the zeros:\n")
    for line in daemon.metrics_text().splitlines():
        if line.startswith(SERIES) and float(line.rpartition(" ")[2]):
            print(f"  {line}")


def main() -> None:
    with Daemon(STARTER) as daemon:
        print(f"baleen-milter is running with the starter model, on {daemon.socket}.")
        for path, status in zip(MAIL, verdicts(daemon), strict=True):
            if status is None:
                raise SystemExit(f"{path.name} got no verdict:\n{daemon.log()}")
            print(f"  {path.name}: {message_from_bytes(path.read_bytes())['Subject']}")
            print(f"    X-Spam-Status: {' '.join(status.split())}\n")
        show_metrics(daemon)
    print("\nThe starter model is cautious, and catches only blatant spam. Train on your own mail:")
    print("  .venv/bin/baleen train --mailboxes /var/vmail --out site.model")


if __name__ == "__main__":
    main()
