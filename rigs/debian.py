"""A clean Debian with Postfix and Dovecot, as a container that has only loopback. It needs root,
debootstrap and systemd-nspawn.

    python -m rigs.debian SUITE     # make the base, which every container starts from
"""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from rigs import ServerError, Unavailable, packages
from rigs.server import PATIENCE, Server

NSPAWN = ("systemd-nspawn", "--quiet", "--register=no", "--keep-unit", "--console=pipe")
ENVIRONMENT = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "DEBIAN_FRONTEND": "noninteractive",
}
SERVERS = """
echo postfix postfix/main_mailer_type select Internet Site | debconf-set-selections
echo postfix postfix/mailname string example.test | debconf-set-selections
apt-get update -qq
apt-get install -qq --yes --no-install-recommends systemd-sysv dbus curl unbound \
    postfix dovecot-imapd dovecot-lmtpd dovecot-sieve
"""


def base(suite: str) -> Path:
    """The folder of a root that nothing has run in. It is made once."""
    if os.geteuid() != 0 or not all(map(shutil.which, ("debootstrap", NSPAWN[0]))):
        raise Unavailable("a Debian root needs root, debootstrap and systemd-container")
    root = packages.cache() / f"debian-{suite}"
    if not root.is_dir():
        partial = root.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        subprocess.run(["debootstrap", "--variant=minbase", suite, partial], check=True)
        online(partial, SERVERS)
        partial.rename(root)
    return root


def online(root: Path, script: str) -> None:
    """Run a script with this machine's network, to fetch packages. No service starts."""
    policy = root / "usr/sbin/policy-rc.d"
    policy.write_text("#!/bin/sh\nexit 101\n")
    policy.chmod(0o755)
    options = [f"--setenv={name}={value}" for name, value in ENVIRONMENT.items()]
    options += ["--resolv-conf=replace-host", "--hostname=mx.example.test", "-D", str(root)]
    subprocess.run([*NSPAWN, *options, "sh", "-ec", script], stdin=subprocess.DEVNULL, check=True)
    policy.unlink()
    (root / "etc/resolv.conf").write_text("nameserver 127.0.0.1\n")


class Debian(Server):
    """A throwaway copy of the base, booted with systemd or else with no init at all.

    `files` appear in /root. apt can install `wanted` without a network, and hasn't yet.
    """

    def __init__(self, suite: str, files: list[Path], wanted: str, *, systemd: bool) -> None:
        self.base = base(suite)
        self.files = files
        self.wanted = wanted
        self.systemd = systemd

    @property
    def root(self) -> Path:
        return self.directory / self.base.name

    def run(self, script: str, *, check: bool = True) -> str:
        """Run a shell script in /root, and return what it printed."""
        enter = ["nsenter", "--all", "--root", "--target", str(self._init())]
        done = subprocess.run(
            [*enter, "sh", "-ec", f"cd /root\n{script}"],
            env=ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=10 * PATIENCE,
        )
        if check and done.returncode:
            raise ServerError(f"{script} ended with {done.returncode}:\n{done.stdout}")
        return done.stdout

    def _start(self) -> None:
        subprocess.run(["cp", "-a", self.base, self.root], check=True)
        subprocess.run(["cp", "-rL", *self.files, self.root / "root"], check=True)
        online(self.root, f"cd /root; apt-get install -qq --yes --download-only {self.wanted}")
        # The resolver answers "no such name" to everything, and the container has no way out.
        (self.root / "etc/unbound/unbound.conf").write_text('server:\n local-zone: "." static\n')
        options = ["--private-network", "--resolv-conf=off", "--hostname=mx.example.test"]
        first = ["--boot"] if self.systemd else ["--as-pid2", "sleep", "infinity"]
        self.spawn([*NSPAWN, *options, "-D", self.root, *first])
        self.wait_for(self._init, "it had a first process")
        if self.systemd:
            state = "systemctl is-system-running"
            up = ("running\n", "degraded\n")
            self.wait_for(lambda: self.run(state, check=False) in up, "it had booted")
        else:
            self.run("(unbound; postfix start; dovecot) >/dev/null 2>&1")

    def _init(self) -> int | None:
        """The container's first process, once it has left this machine's root behind."""
        pid = self.processes[0].pid
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            name = Path(f"/proc/{child}/comm")
            if name.exists() and name.read_text().strip() in ("systemd", "(sd-stubinit)"):
                return int(child)
        return None

    def stop(self) -> None:
        if self.processes and self.processes[0].poll() is None and (init := self._init()):
            os.kill(init, signal.SIGKILL)  # That ends every process in the container.
            self.processes[0].wait(PATIENCE)
        super().stop()


if __name__ == "__main__":
    print(base(sys.argv[1]))
