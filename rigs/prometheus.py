"""A private Prometheus with the shipped scrape settings and rules, on a loopback port."""

import json
import shutil
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rigs import ServerError, packages
from rigs.server import LOOPBACK, PATIENCE, Server, free_port

SHIPPED = Path(__file__).parent.parent / "conf" / "prometheus"
SHIPPED_TARGETS = '["127.0.0.1:9725"]'
SHIPPED_INTERVAL = "30s"


class Prometheus(Server):
    """Scrapes the `targets` (HOST:PORT) and evaluates the rules every second."""

    def __init__(self, targets: Sequence[str]) -> None:
        self.tree = packages.find("prometheus")
        self.targets = list(targets)
        self.port = free_port()

    def query(self, expression: str) -> list[dict[str, Any]]:
        """The series of an instant query, each with its "metric" and "value"."""
        try:
            answer = self._get("/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
        except urllib.error.HTTPError as error:
            raise ServerError(f"{expression}: {error.read().decode()}") from error
        return list(json.loads(answer)["data"]["result"])

    def values(self, expression: str) -> list[float]:
        return [float(series["value"][1]) for series in self.query(expression)]

    def _get(self, path: str) -> bytes:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{LOOPBACK}:{self.port}{path}", timeout=PATIENCE) as response:
            return bytes(response.read())

    def _is_ready(self) -> bool:
        try:
            return bool(self._get("/-/ready"))
        except OSError:
            return False

    def _start(self) -> None:
        settings = (SHIPPED / "prometheus.yml").read_text()
        settings = settings.replace(SHIPPED_TARGETS, json.dumps(self.targets))
        (self.directory / "prometheus.yml").write_text(settings.replace(SHIPPED_INTERVAL, "1s"))
        shutil.copy(SHIPPED / "baleen.rules.yml", self.directory)
        command = [
            str(self.tree.program("prometheus")),
            f"--config.file={self.directory}/prometheus.yml",
            f"--storage.tsdb.path={self.directory}/data",
            f"--web.listen-address={LOOPBACK}:{self.port}",
        ]
        self.spawn(command, self.tree.environment())
        self.wait_for(self._is_ready, "it was ready")
