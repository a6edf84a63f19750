"""A private PostgreSQL on a loopback port, which asks for a password."""

import os
import shutil
import signal
import subprocess

from rigs import ServerError, packages
from rigs.server import LOOPBACK, PATIENCE, Server, free_port

ACCOUNT = "nobody"  # PostgreSQL refuses to run as root.
ROLE = "baleen"
PASSWORD = "krill-and-copepods"


class PostgreSQL(Server):
    """Unless `durable`, nothing waits for the disk."""

    def __init__(self, *, durable: bool = False) -> None:
        self.tree = packages.find("postgresql")
        self.port = free_port()
        self.durable = durable

    def url(self) -> str:
        return f"postgresql://{ROLE}:{PASSWORD}@{LOOPBACK}:{self.port}/postgres"

    def empty_database(self) -> str:
        """Drop every table, and return the URL."""
        self.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        return self.url()

    def sql(self, statement: str, url: str | None = None) -> str:
        return self._run(
            "psql", "-XAt", "-v", "ON_ERROR_STOP=1", "-c", statement, url or self.url()
        )

    def dump(self) -> str:
        """The database as SQL that `restore` takes, on this or a later release of PostgreSQL."""
        lines = self._run("pg_dump", "--no-owner", self.url()).splitlines(keepends=True)
        local = ("--", "SET ", "\\restrict", "\\unrestrict")
        return "".join(line for line in lines if line.strip() and not line.startswith(local))

    def restore(self, dump: str) -> None:
        self._run("psql", "-X", "-v", "ON_ERROR_STOP=1", self.empty_database(), stdin=dump)

    def start(self) -> None:
        """Start the server, at first or after `crash`."""
        options = [f"listen_addresses={LOOPBACK}", f"port={self.port}", "unix_socket_directories="]
        options.append(f"fsync={'on' if self.durable else 'off'}")
        arguments = ["-D", f"{self.directory}/data", *(f"--{option}" for option in options)]
        self.spawn(self._command("postgres", *arguments), self.tree.environment())
        self.wait_for(self._is_ready, "it took connections")

    def crash(self) -> None:
        """Stop at once, without a word to the clients."""
        while self.processes:
            server = self.processes.pop()
            server.send_signal(signal.SIGQUIT)
            server.wait(PATIENCE)

    def stop(self) -> None:
        self.crash()  # SIGTERM would wait for every client to leave.

    def _command(self, program: str, *arguments: str) -> list[str]:
        command = [str(self.tree.program(program)), *arguments]
        if os.geteuid() != 0:
            return command
        return ["setpriv", f"--reuid={ACCOUNT}", "--regid=nogroup", "--clear-groups", *command]

    def _run(self, program: str, *arguments: str, stdin: str = "") -> str:
        done = subprocess.run(
            self._command(program, *arguments),
            env=self.tree.environment(),
            cwd=self.directory,
            input=stdin,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            raise ServerError(f"{program} failed: {done.stdout}{done.stderr}")
        return done.stdout.strip()

    def _is_ready(self) -> bool:
        try:
            return bool(self.sql("SELECT 1"))
        except ServerError:
            return False

    def _start(self) -> None:
        if os.geteuid() == 0:
            shutil.chown(self.directory, ACCOUNT)
        password = self.directory / "password"
        password.write_text(PASSWORD)
        password.chmod(0o644)
        self._run(
            "initdb",
            f"--pgdata={self.directory}/data",
            f"--username={ROLE}",
            f"--pwfile={password}",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--no-locale",
            "--no-sync",
        )
        self.start()
