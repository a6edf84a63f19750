"""Checking that the settings file keeps its secrets, and that its lists are sound and apply."""

import re
import stat
from collections.abc import Iterator
from pathlib import Path

from baleen_core.settings import Settings, dns_lists, list_files
from baleen_trainer.admin.doctor.findings import Finding, ok, problem, warning

_PASSWORD_IN_URL = re.compile(r"//[^/@]*:[^/]*@|[?&]password=")


def check(settings: Settings, file: Path) -> Iterator[Finding]:
    yield ok("they are valid")
    if (secret := _secret_in(settings)) and file.stat().st_mode & stat.S_IROTH:
        yield warning(
            f"every user can read {file}, which holds {secret}",
            f"`chgrp baleen {file}` and `chmod 640 {file}`",
        )
    lists = {path: list_files.read(path) for path in settings.list_files}
    for path, (senders, networks, faults) in lists.items():
        if faults:
            yield problem(faults[0], "mend the file; the daemon reads it again by itself")
        else:
            yield ok(f"entries in {path}: {len(senders) + len(networks)}")
    allows = settings.allow.senders or any(lists[path].senders for path in settings.allow.files)
    if allows and not settings.dns.enabled:
        yield warning(
            "with DNS off no sender is proven, so `allow.senders` has no effect",
            "set `dns.enabled = true`",
        )
    if settings.dns.lists and not settings.dns.enabled:
        yield warning("with DNS off, `dns.lists` has no effect", "set `dns.enabled = true`")


def _secret_in(settings: Settings) -> str:
    """The kind of secret that the settings hold, or ""."""
    if _PASSWORD_IN_URL.search(settings.ledger.url or ""):
        return "the database's password"
    has_key = any(dns_lists.parse(entry).has_key for entry in settings.dns.lists)
    return "a DNS list's access key" if has_key else ""
