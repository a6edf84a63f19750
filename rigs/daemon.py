"""A private `baleen-milter`, run as users run it, with its own state, socket and metrics port."""

import os
import re
import signal
import subprocess
import sys
import urllib.request
from collections.abc import Mapping, Sequence
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from baleen_trainer.admin.doctor.milter_client import MilterClient
from rigs.server import LOOPBACK, PATIENCE, Server, accepts, free_port

PROGRAM = Path(sys.executable).with_name("baleen-milter")


class Daemon(Server):
    """`settings` is the text of baleen.toml. The socket is a unix one unless `tcp` is set.

    `prefix` goes before the command (`setpriv ...`), and `program` names another installation.
    DNS is off unless `dns` is a private server's port, whatever the settings say, so that no test
    or benchmark can ask the system's resolver.
    """

    def __init__(
        self,
        model: Path | None = None,
        settings: str = "",
        *,
        tcp: bool = False,
        dns: int | None = None,
        socket_path: Path | None = None,
        state_dir: Path | None = None,
        environment: Mapping[str, str] | None = None,
        prefix: Sequence[str] = (),
        program: Path = PROGRAM,
    ) -> None:
        self.model = model
        self.settings = settings
        self.port = free_port() if tcp else None
        self._dns = f"{LOOPBACK}:{dns}" if dns else "off"
        self.metrics_port = free_port()
        self._socket_path = socket_path
        self._state_dir = state_dir
        self._environment = {**os.environ, **(environment or {})}
        self._launcher = [*prefix, str(program)]

    @property
    def config(self) -> Path:
        return self.directory / "baleen.toml"

    @property
    def state_dir(self) -> Path:
        return self._state_dir or self.directory / "state"

    @property
    def socket_path(self) -> Path:
        return self._socket_path or self.directory / "milter.sock"

    @property
    def socket(self) -> str:
        """The socket as Baleen, libmilter and Sendmail write it."""
        return f"inet:{self.port}@{LOOPBACK}" if self.port else f"unix:{self.socket_path}"

    @property
    def postfix_socket(self) -> str:
        """The socket as Postfix writes it."""
        return f"inet:{LOOPBACK}:{self.port}" if self.port else self.socket

    @property
    def metrics_address(self) -> str:
        return f"{LOOPBACK}:{self.metrics_port}"

    def command(self) -> list[str]:
        command = [*self._launcher, "--config", str(self.config), "--socket", self.socket]
        command += ["--metrics", self.metrics_address, "--state-dir", str(self.state_dir)]
        command += ["--dns", self._dns]
        return [*command, "--model", str(self.model)] if self.model else command

    def client(self, address: str = "192.0.2.1") -> MilterClient:
        return MilterClient(self.socket, client_address=address, timeout=PATIENCE)

    def metrics_text(self) -> str:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{self.metrics_address}/metrics", timeout=PATIENCE) as response:
            return str(response.read().decode())

    def samples(self, name: str, **labels: str) -> list[Sample]:
        """The samples of this name that have these labels, among others."""
        return [
            sample
            for family in text_string_to_metric_families(self.metrics_text())
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the matching samples: 0 if there are none."""
        return sum(sample.value for sample in self.samples(name, **labels))

    def children(self) -> dict[str, int]:
        """The newest process id of each child, by its name in the log: "worker 1", "ledger"."""
        started = re.findall(r"^(.+) is pid (\d+)$", self.log(), re.MULTILINE)
        return {name: int(pid) for name, pid in started}

    def reload(self, settings: str | None = None) -> None:
        """Send SIGHUP, after writing any new settings, and wait until every child has them."""
        if settings is not None:
            self.config.write_text(settings)
        self.wait_for(lambda: "ready on" in self.log(), "it was ready")
        before = self.log().count("reloaded on")
        self.process.send_signal(signal.SIGHUP)
        self.wait_for(lambda: self.log().count("reloaded on") > before, "it reloaded")

    def restart(self) -> None:
        """Stop the daemon if it runs, and start it on the same state, settings and ports."""
        self.stop()
        self.process: subprocess.Popen[bytes] = self.spawn(self.command(), self._environment)
        self.wait_for(lambda: accepts(self.metrics_port), "it served metrics")
        self.wait_for(lambda: accepts(self.port or self.socket_path), "it listened")
        with self.client():  # The handshake returns once a worker is up.
            pass

    def _start(self) -> None:
        self.config.write_text(self.settings)
        self.state_dir.mkdir(parents=True, exist_ok=True)
        self.restart()
