"""A private Unbound on a loopback port. It answers from its own records, and asks nobody."""

import socket
from collections.abc import Iterable

from rigs import packages
from rigs.server import LOOPBACK, Server, accepts, free_port

CONFIG = """\
remote-control:
  control-enable: no
server:
  interface: {address}@{port}
  do-ip6: no
  do-daemonize: no
  username: ""
  chroot: ""
  pidfile: ""
  directory: "{directory}"
  use-syslog: no
  log-queries: yes
  module-config: "iterator"
  do-not-query-address: 0.0.0.0/0
  do-not-query-address: ::/0
  local-zone: "." static
  local-zone: "test." static
  local-data: ". NS root.test."
"""
TXT_PIECE = 255


def txt(name: str, text: str) -> str:
    pieces = (text[start : start + TXT_PIECE] for start in range(0, len(text), TXT_PIECE))
    return f"{name}. TXT " + " ".join(f'"{piece}"' for piece in pieces)


class Unbound(Server):
    """`records` are lines of a zone file, and no other name exists.

    `zones` gives some another behaviour: "deny" is silent, "refuse" refuses, and "redirect" gives
    every name the zone's own records.
    """

    def __init__(self, records: Iterable[str] = (), zones: dict[str, str] | None = None) -> None:
        self.tree = packages.find("unbound")
        self.port = _free_for_both()
        self.records = list(records)
        self.zones = zones or {}

    def questions(self) -> list[str]:
        """The names asked for so far."""
        lines = (line.split() for line in self.log().splitlines() if line.endswith(" IN"))
        return [words[-3].rstrip(".") for words in lines]

    def restart(self) -> None:
        self.stop()
        self._start()

    def _start(self) -> None:
        text = CONFIG.format(address=LOOPBACK, port=self.port, directory=self.directory)
        if "." in self.zones:
            text = text.partition("  local-zone")[0] + '  local-zone: "invalid." nodefault\n'
        lines = [f'  local-zone: "{name}" {kind}\n' for name, kind in self.zones.items()]
        lines += [f"  local-data: '{record}'\n" for record in self.records]
        config = self.directory / "unbound.conf"
        config.write_text(text + "".join(lines))
        self.spawn([self.tree.program("unbound"), "-d", "-c", config], self.tree.environment())
        self.wait_for(lambda: accepts(self.port), "it listened")


def _free_for_both() -> int:
    """A port that neither TCP nor UDP has."""
    while True:
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            try:
                probe.bind((LOOPBACK, port := free_port()))
            except OSError:
                continue
            return port
