"""A host that is used only through its commands and its daemon, on a day of our choosing."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from baleen_trainer.admin.doctor.milter_client import Envelope
from rigs.daemon import Daemon

CLOCK = Path(__file__).with_name("clock")
DOMAIN = "example.test"
# The stored models name their mail under this path, so they find it in any host's folder.
FOLDER = Path("/proc/self/cwd")


class Host:
    """Commands run in `folder`, which holds `state` and `mail`.

    `code` is the PYTHONPATH of another release. `settings` must have no table heading.
    """

    def __init__(self, folder, moment, *, url=None, settings="", code=None):
        self.folder = folder
        self.state_dir = folder / "state"
        self.settings = f'local_domains = ["{DOMAIN}"]\nworkers = 1\ndns.timeout = 20\n{settings}\n'
        self.settings += f'ledger.url = "{url}"\n' if url else ""
        path = [str(CLOCK), code or os.environ.get("PYTHONPATH")]
        self._environment = {"PYTHONPATH": os.pathsep.join(filter(None, path))}
        self.set_clock(moment)
        self.state_dir.mkdir(0o711, parents=True, exist_ok=True)
        (folder / "baleen.toml").write_text(f'state_dir = "state"\n{self.settings}')

    def set_clock(self, moment):
        """The clock runs on from `moment`, for programs that start after this."""
        self._environment["CLOCK_SHIFT"] = str(round(moment - time.time()))

    def daemon(self, dns, model=None):
        """`dns` is a private Unbound."""
        return Daemon(
            model,
            self.settings,
            dns=dns.port,
            state_dir=self.state_dir,
            environment=self._environment,
        )

    def run(self, command, *arguments, stdin=b"", check=True):
        """Run `baleen`, and give its output followed by its errors."""
        words = [command, "--config", "baleen.toml", *map(str, arguments)]
        done = subprocess.run(
            [sys.executable, "-m", "baleen_trainer", *words],
            cwd=self.folder,
            env=os.environ | self._environment,
            input=stdin,
            capture_output=True,
        )
        said = (done.stdout + done.stderr).decode()
        assert not (check and done.returncode), said
        return said

    def json(self, command, *arguments, check=True):
        lines = self.run(command, "--json", *arguments, check=check).splitlines()
        return [json.loads(line) for line in lines if line.startswith("{")]

    def verdicts(self):
        """What `baleen why` says of each of the site's messages, by queue id."""
        return {found["queue_id"]: found for found in self.json("why", DOMAIN, check=False)}

    def checked(self, folder, *options):
        """The verdict and the score that `baleen check` gives each message, by its file's name."""
        return {
            Path(found["source"]).stem: [found["verdict"], found["score"]]
            for found in self.json("check", *options, folder)
        }


def scan(daemon, name, letter):
    """Pass a letter through the daemon with `name` as its queue id, and give the outcome."""
    macros = {"{auth_authen}": letter["login"]} if "login" in letter else {}
    envelope = Envelope(letter["from"].encode(), [letter["to"].encode()], macros, name)
    with daemon.client(letter["client"]) as client:
        return client.scan(letter["text"].encode(), envelope)


def verdict_of(outcome):
    return {"Yes": "spam", "No": "ham"}[outcome.header("X-Spam")]
