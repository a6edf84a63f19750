"""Rspamd with its local rules and Bayes on a private Redis, and no module that needs a network."""

import http.client
import json
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from bench.filters import Filter
from bench.isolation import require_isolation
from bench.streams import Sample
from rigs import packages
from rigs.server import LOOPBACK, accepts, free_port

USER = "nobody"
START_PATIENCE = 1800.0  # The first start compiles every pattern for Hyperscan.
OFFLINE_MODULES = {
    "forged_recipients",
    "hfilter",
    "maillist",
    "mid",
    "milter_headers",
    "mime_types",
    "once_received",
    "phishing",
    "settings",
}
REMOTE_MAP = re.compile(r'^\s*"(?:glob;)?https://.*\n', re.MULTILINE)
VERIFYING_MODULES = {"dkim", "dmarc", "spf"}
OVERRIDES = {
    "options.inc": """
        filters = "{filters}";
        explicit_modules = ["settings"];
        disable_monitoring = true;
        task_timeout = 600s;
        hs_cache_dir = "{patterns}/";
        dns {{ nameserver = ["127.0.0.1:{dns_port}"]; timeout = {dns_timeout}; retransmits = 1; }}
    """,
    "redis.conf": 'servers = "127.0.0.1:{redis_port}"; timeout = 600s;',
    "classifier-bayes.conf": "autolearn = false; timeout = 600s;",
    "actions.conf": "greylist = null;",
    "hfilter.conf": "helo_enabled = false; from_enabled = false; mid_enabled = false;",
    "phishing.conf": "phishtank_enabled = false;",
    "worker-normal.inc": "enabled = false;",
    "worker-controller.inc": 'bind_socket = "127.0.0.1:{port}"; task_timeout = 600s;',
    "worker-proxy.inc": """
        bind_socket = "{milter} mode=0666";
        upstream "local" {{ default = yes; self_scan = yes; }}
    """,
}


class Rspamd(Filter):
    """With `bulk` it learns every message; without, only those that it isn't yet sure of.

    `patterns` is a folder in which compiled patterns outlive this server. With `dns`, the port of
    a private resolver, it also checks SPF, DKIM and DMARC, and writes Authentication-Results.
    """

    cutoff = 6.0

    def __init__(self, patterns: Path, *, bulk: bool = False, dns: int | None = None) -> None:
        self._dns = dns
        self._patterns = patterns
        self._learn_headers = {"Learn-Type": "bulk"} if bulk else {}

    def learn(self, samples: Sequence[Sample]) -> None:
        for sample in samples:  # It declines some: the short, the repeated, the well known.
            self._post(
                "/learnspam" if sample.spam else "/learnham", sample.path, self._learn_headers
            )

    def score(self, paths: Sequence[Path]) -> list[float]:
        return [float(json.loads(self._post("/checkv2", path, {}))["score"]) for path in paths]

    def milter(self) -> str:
        return f"unix:{self.directory / 'run' / 'milter.sock'}"

    def _post(self, route: str, path: Path, headers: dict[str, str]) -> bytes:
        connection = http.client.HTTPConnection(LOOPBACK, self._port)
        try:
            connection.request("POST", route, path.read_bytes(), headers)
            return connection.getresponse().read()
        finally:
            connection.close()

    def _start(self) -> None:
        require_isolation()
        tree = packages.find("rspamd", root=True)
        self._port, redis_port = free_port(), free_port()
        config, run = self.directory / "etc", self.directory / "run"
        for folder in (run, self._patterns):
            folder.mkdir(parents=True, exist_ok=True)
            shutil.chown(folder, USER)
        self._configure(tree, config, redis_port)
        redis = ("--bind", LOOPBACK, "--port", str(redis_port), "--save", "")
        self.spawn([tree.program("redis-server"), *redis], tree.environment())
        self.wait_for(lambda: accepts(redis_port), "Redis listened")
        folders = dict.fromkeys(("DBDIR", "RUNDIR", "LOGDIR"), run)
        folders |= dict.fromkeys(("CONFDIR", "LOCAL_CONFDIR"), config)
        variables = [f"--var={name}={folder}" for name, folder in folders.items()]
        options = ("--no-fork", "-u", USER, "-g", "nogroup", "-c", config / "rspamd.conf")
        self.spawn(tree.overlaid("rspamd", *options, *variables), tree.environment())
        self.wait_for(self._has_patterns, "its workers had their patterns", START_PATIENCE)

    def _has_patterns(self) -> bool:
        """Until Hyperscan is loaded Rspamd falls back on PCRE, which would flatter its rivals."""
        log = self.directory / "run" / "rspamd.log"
        lines = log.read_text(errors="replace").splitlines() if log.exists() else []
        if any("compiled 0 regular expressions" in line for line in lines):
            return True  # All were cached, and loaded before the workers were forked.
        loaded = "".join(line for line in lines if "full hyperscan database" in line)
        return "(controller)" in loaded and "(rspamd_proxy)" in loaded

    def _configure(self, tree: packages.Tree, config: Path, redis_port: int) -> None:
        shutil.copytree(tree.root / "etc/rspamd", config)
        for path in (config / "modules.d").iterdir():
            text = REMOTE_MAP.sub("", path.read_text())
            path.write_text(text.replace("fallback+file://", ""))
        plugins = {path.stem for path in (tree.root / "usr/share/rspamd/plugins").iterdir()}
        plugins -= OFFLINE_MODULES | (VERIFYING_MODULES if self._dns else set())
        disabled = [f"{name} {{ enabled = false; }}\n" for name in plugins]
        (config / "rspamd.conf.override").write_text("".join(disabled))
        (config / "override.d").mkdir(exist_ok=True)
        for name, template in OVERRIDES.items():
            text = template.format(
                patterns=self._patterns,
                filters="chartable,dkim,regexp" if self._dns else "chartable,regexp",
                dns_port=self._dns or free_port(),
                dns_timeout="2s" if self._dns else "1ms",
                redis_port=redis_port,
                port=self._port,
                milter=self.milter().removeprefix("unix:"),
            )
            (config / "override.d" / name).write_text(text + "\n")
        if self._dns:
            (config / "override.d/milter_headers.conf").write_text(
                'use = ["authentication-results"];\n'
            )
