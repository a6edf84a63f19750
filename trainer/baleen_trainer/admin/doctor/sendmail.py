"""Checking in sendmail.cf that Sendmail has Baleen, and takes mail while it is down."""

import re
from collections.abc import Iterator
from pathlib import Path

from baleen_core.settings import Settings, list_files
from baleen_trainer.admin.doctor import neighbours
from baleen_trainer.admin.doctor.findings import Finding, ok, problem

DEFAULT_CONFIG = Path("/etc/mail/sendmail.cf")
FILTER = re.compile(r"^X([^,\s]+),(.*)", re.MULTILINE)
IN_USE = re.compile(
    r"^O (?:InputMailFilters=|DaemonPortOptions=.*\bI(?:nputMailFilters)?=)(.*)", re.MULTILINE
)
# Class w has the host's own names, on a line or in a file.
OWN_NAMES = re.compile(r"^Cw(.*)|^Fw *(?:-o +)?(/\S+)", re.MULTILINE)
REBUILD = "then `make -C /etc/mail` and restart Sendmail"


def check(settings: Settings, config: Path) -> Iterator[Finding]:
    text = config.read_text(errors="replace")
    in_use = re.findall(r"[^\s,;]+", " ".join(IN_USE.findall(text)))
    filters = {
        name: dict(re.findall(r"(\w)\w*=\s*([^,\s]+)", definition))
        for name, definition in FILTER.findall(text)
    }
    for name, fields in filters.items():
        if name not in in_use or _plain(fields.get("S", "")) != _plain(settings.socket):
            continue
        yield ok(f"Baleen is attached as {name}")
        ahead = [
            filters[one].get("S", "") for one in in_use[: in_use.index(name)] if one in filters
        ]
        yield from neighbours.check(settings, ahead)
        if "F" in fields:
            yield problem(
                f"with F={fields['F']}, Sendmail refuses all mail while Baleen is down",
                f"remove F= from {name}'s INPUT_MAIL_FILTER in sendmail.mc, {REBUILD}",
            )
        return
    yield problem(
        f"no input mail filter in {config} leads to {settings.socket}",
        f"add INPUT_MAIL_FILTER(`baleen', `S={settings.socket}') to sendmail.mc, {REBUILD}",
    )


def own_domains(config: Path) -> list[str]:
    """The domains whose mail Sendmail delivers on this host."""
    domains = []
    for listed, file in OWN_NAMES.findall(config.read_text(errors="replace")):
        domains += listed.split()
        if file and Path(file).is_file():
            domains += [line.split()[0] for _, line in list_files.lines(Path(file))]
    return domains


def _plain(socket: str) -> str:
    return socket.replace("local:", "unix:").replace("@localhost", "").replace("@127.0.0.1", "")
