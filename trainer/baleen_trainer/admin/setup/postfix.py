"""Attaching Baleen to Postfix after the milters that it has, and detaching it.

Our entry carries its own `default_action`, so no other milter's behaviour changes. Detaching
gives each setting its earlier value, unless the administrator has changed it since: then only our
entry is taken out.
"""

import pwd
import re
from collections.abc import Callable
from pathlib import Path

from baleen_core.errors import BaleenError
from baleen_core.settings import Settings
from baleen_core.settings.endpoints import parse_milter_socket
from baleen_trainer.admin.doctor import host
from baleen_trainer.admin.doctor.postconf import MILTER, Milter, Service
from baleen_trainer.admin.doctor.postfix import (
    ON_LOOPBACK,
    address_for,
    entries_for,
    failing_open,
    leads_to,
)
from baleen_trainer.admin.setup.postfix_draft import Draft, draft_of, files_in
from baleen_trainer.admin.setup.record import Record
from baleen_trainer.admin.setup.steps import Action, Edit, Step, command

LIST = "smtpd_milters"
LOCAL_LIST = "non_smtpd_milters"
OVERRIDES = "receive_override_options"
REFERENCE = re.compile(rf"\$(?:{LIST}\b|\{{{LIST}\}}|\({LIST}\))")
PORT_25 = re.compile(r"(.*:)?(smtp|25)")
DELIVERY = re.compile(r".*(_transport|_command)")


class Postfix:
    """One Postfix configuration. It plans changes as `Step`s, and makes none itself."""

    def __init__(self, postconf: str, folder: Path) -> None:
        self._postconf = postconf
        self._folder = folder
        self._files = files_in(folder)
        with draft_of(postconf, self._files) as draft:
            self._services = draft.services()
            self._values = draft.values(expanded=True)

    def is_attached(self, socket: str) -> bool:
        return any(entries_for(service, socket) for service in self._services)

    def value_of(self, parameter: str) -> str:
        """What main.cf sets, or "" if it leaves the default."""
        return self._values.get(parameter, "")

    def may_deliver_to_dovecot(self) -> bool:
        routes = (value for key, value in self._values.items() if DELIVERY.fullmatch(key))
        return "transport_maps" in self._values or any(
            "lmtp" in route or "dovecot" in route for route in routes
        )

    def socket_folder(self, settings: Settings) -> list[Action]:
        """Make a missing folder for the socket, which only Baleen and Postfix can enter."""
        path = parse_milter_socket(settings.socket)
        if not isinstance(path, str) or Path(path).parent.exists() or not self._services:
            return []
        owner = host.Account(settings.state_dir.stat().st_uid).name
        group = pwd.getpwnam(self._services[0].settings["mail_owner"]).pw_gid
        return [
            command("install", "-d", "-m", "750", "-o", owner, "-g", str(group), Path(path).parent)
        ]

    def attach(self, socket: str, record: Record) -> Step:
        """The step that adds Baleen to Postfix. It also brings `record` up to date."""
        if not self._services:
            raise BaleenError("Postfix has no SMTP service: enable smtpd in master.cf")
        with draft_of(self._postconf, self._files) as draft:
            if self.is_attached(socket):
                self._make_fail_open(draft, socket)
            else:
                self._add(draft, socket)
            after = draft.files()
        if after != self._files or not record.postfix_after:
            record.postfix_before = self._without_baleen(socket, record)
            record.postfix_after = after
        return self._step(after)

    def detach(self, socket: str, record: Record) -> Step:
        return self._step(self._without_baleen(socket, record))

    def _add(self, draft: Draft, socket: str) -> None:
        """Put Baleen last in `smtpd_milters`, and keep it out of `non_smtpd_milters`."""
        raw = draft.values()
        others = raw.get(LIST, "")
        # An address is the same for all services, or else a chrooted one can't have any.
        strictest = max(self._services, key=lambda service: service.chrooted)
        entry = _entry(strictest, socket)
        draft.set(LIST, _joined(others, entry))
        for key, value in draft.values(expanded=True).items():
            if key.endswith(LOCAL_LIST) and entry in value:  # Mail from sendmail(1) is our own.
                direct = REFERENCE.search(raw[key])
                named = REFERENCE.sub(lambda _: others, raw[key]) if direct else self._values[key]
                draft.set(key, named)
        for service in self._services:
            prefix = f"{service.name}/{service.kind}/"
            options = self._options(service, raw.get(prefix + LIST), others, entry)
            for name, value in options.items():
                draft.set(prefix + name, value)

    def _options(self, service: Service, own: str | None, main: str, entry: str) -> dict[str, str]:
        """The -o options that have each message scanned once. `own` is the service's own list."""
        filtered = any(each.settings["content_filter"] for each in self._services)
        if service is self._proxy_return():
            if service.skips_milters:  # The other milters must go on being skipped.
                return {LIST: entry, OVERRIDES: service.overrides_with_milters}
            return {} if own is None else {LIST: _joined(own, entry)}
        returns = _is_local_port(service) and filtered and not service.settings["content_filter"]
        if returns or service.settings["smtpd_proxy_filter"]:
            return {LIST: main} if own is None and not service.skips_milters else {}
        takes_inbound = service.kind == "pass" or PORT_25.fullmatch(service.name)
        if own is not None and (takes_inbound or (own and not _is_local_port(service))):
            return {LIST: _joined(own, entry)}
        return {}

    def _proxy_return(self) -> Service | None:
        """The service to which a proxy filter hands mail back. Only there do milters see mail."""
        proxies = [each for each in self._services if each.settings["smtpd_proxy_filter"]]
        inner = [each for each in self._services if _is_local_port(each) and each not in proxies]
        return inner[0] if proxies and len(inner) == 1 else None

    def _make_fail_open(self, draft: Draft, socket: str) -> None:
        """Make an entry that was written by hand let mail through while the daemon restarts."""
        strict = {
            milter.address
            for service in self._services
            for milter in service.milters()
            if milter.default_action != "accept" and self._is_our_address(milter.address, socket)
        }
        _replace(draft, strict.__contains__, failing_open)

    def _without_baleen(self, socket: str, record: Record) -> dict[str, bytes]:
        """main.cf and master.cf as they are to be once Baleen is detached."""
        if self._files == record.postfix_after:
            return record.postfix_before
        with draft_of(self._postconf, self._files) as draft:
            if record.postfix_after:
                before = self._values_in(record.postfix_before)
                after, now = self._values_in(record.postfix_after), draft.values()
                for key in after:
                    if before.get(key) != after[key] == now.get(key):
                        draft.set(key, before.get(key))
            self._take_out(draft, {socket, record.socket or socket})
            return draft.files()

    def _values_in(self, files: dict[str, bytes]) -> dict[str, str]:
        with draft_of(self._postconf, files) as draft:
            return draft.values()

    def _take_out(self, draft: Draft, sockets: set[str]) -> None:
        _replace(
            draft,
            lambda address: any(self._is_our_address(address, s) for s in sockets),
            lambda _: "",
        )

    def _is_our_address(self, address: str, socket: str) -> bool:
        return address.startswith(("unix:", "local:", "inet:")) and any(
            leads_to(service, Milter(address, ""), socket, chrooted=service.chrooted)
            for service in self._services
        )

    def _step(self, files: dict[str, bytes]) -> Step:
        """The step that writes these files, and reloads Postfix if it is running."""
        edits = [
            Edit(self._folder / name, data.decode(errors="surrogateescape"))
            for name, data in files.items()
            if data != self._files[name]
        ]
        if not edits:
            return Step()
        postfix = (str(Path(self._postconf).with_name("postfix")), "-c", str(self._folder))
        if not host.succeeds(*postfix, "status"):
            return Step(edits, notes=["Postfix isn't running. The change holds once it starts."])
        reload = [command(*postfix, "reload")]
        return Step(edits, reload, reload)


def find(folder: Path | None) -> Postfix | None:
    postconf = host.find_program("postconf")
    if not postconf:
        return None
    if not folder:
        folder = Path(host.output_of(postconf, "-dh", "config_directory").strip())
        if not (folder / "main.cf").exists():
            return None
    return Postfix(postconf, folder)


def _entry(service: Service, socket: str) -> str:
    """Baleen's entry for a list of milters."""
    address = address_for(service, socket)
    if address is None:
        raise BaleenError(
            f"smtpd is chrooted, and can't reach {socket}: "
            f'set socket = "unix:{service.queue}/baleen/milter.sock" in the settings'
        )
    protocol = "" if service.settings["milter_protocol"] == "6" else ",protocol=6"
    return f"{{{address},default_action=accept{protocol}}}"


def _is_local_port(service: Service) -> bool:
    """Whether only this host can reach the service, as where a content filter hands mail back."""
    local = service.kind == "unix" or ON_LOOPBACK.match(service.name)
    return bool(local) and not PORT_25.fullmatch(service.name)


def _joined(milters: str, entry: str) -> str:
    return f"{milters.rstrip(', ')}, {entry}" if milters else entry


def _replace(draft: Draft, wanted: Callable[[str], bool], new: Callable[[str], str]) -> None:
    """Replace the entries with a wanted address, also in the site's own $variables."""
    for key, value in draft.values().items():
        edited = value
        for match in reversed(list(MILTER.finditer(value))):
            if wanted(address := match[1] or match[3]):
                start, entry, end = edited[: match.start()], new(address), edited[match.end() :]
                edited = start + entry + end if entry else (start.rstrip(", ") + end).lstrip(", ")
        if edited != value:
            draft.set(key, None if key == LIST and not edited else edited)
