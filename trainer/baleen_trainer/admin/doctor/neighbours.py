"""Checking that Baleen won't remove the results of a milter ahead of it, such as OpenDKIM."""

from collections.abc import Iterator

from baleen_core.settings import Settings
from baleen_trainer.admin.doctor.findings import Finding, warning


def check(settings: Settings, sockets: list[str]) -> Iterator[Finding]:
    name = settings.authserv_id
    removes = settings.dns.enabled and settings.action != "observe"
    if sockets and removes and name and not name.lower().startswith("baleen"):
        yield warning(
            f"if a milter ahead of Baleen also writes Authentication-Results as {name}, Baleen "
            "removes them as forged",
            "delete `authserv_id` from the settings, which gives Baleen a name of its own",
        )
