"""Checking that Postfix has Baleen once, can reach its socket, and takes mail while it is down."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from baleen_core.settings import Settings
from baleen_core.settings.endpoints import HostPort, parse_milter_socket
from baleen_trainer.admin.doctor import amavis, host, neighbours
from baleen_trainer.admin.doctor.findings import SET_UP, Finding, ok, problem, skipped, warning
from baleen_trainer.admin.doctor.postconf import Milter, Service, smtp_services, without_blanks

THIS_HOST = {"localhost", "127.0.0.1", "::1", "0.0.0.0", "::"}
ON_LOOPBACK = re.compile(r"(127\.[\d.]+|localhost|\[::1\]):")


def check(
    settings: Settings, postconf: str, config: Path | None, amavis_config: Path | None
) -> Iterator[Finding]:
    services = smtp_services(postconf, config)
    if not services:
        yield problem("Postfix has no SMTP service", "enable smtpd in master.cf")
        return
    attached = [service for service in services if entries_for(service, settings.socket)]
    if not attached:
        yield next(
            _proxies(services, settings.socket), _why_not_attached(services[0], settings.socket)
        )
        return
    yield ok(f"Baleen is attached to {', '.join(service.name for service in attached)}")
    # Services mostly share their settings, and so their faults: say each once.
    found = (finding for service in attached for finding in _check_service(service, settings))
    yield from dict.fromkeys(found)
    yield from _proxies(services, settings.socket)
    yield from _reinjection(attached)
    filters = [each.settings["content_filter"] for each in attached if _sees_mail(each)]
    if any(filters):
        yield from amavis.check(filters, amavis_config, observing=settings.action == "observe")


def _check_service(service: Service, settings: Settings) -> Iterator[Finding]:
    yield from _reachable(service, settings.socket)
    yield from _safe_when_down(service, settings)
    if service.settings["milter_protocol"] != "6":
        yield warning(
            "milter_protocol is not 6, which is slower", _postconf_command("milter_protocol", "6")
        )
    milters, entries = service.milters(), entries_for(service, settings.socket)
    ahead = milters[: milters.index(entries[0])]
    yield from neighbours.check(settings, [milter.address for milter in ahead])
    if len(entries) > 1:
        yield problem("smtpd_milters names Baleen twice", "keep only the last entry")
    if service.skips_milters:
        yield warning(
            f"receive_override_options has no_milters, so {service.name} skips Baleen",
            "remove it, unless this is where a content filter hands mail back",
        )
    local = service.milters("non_smtpd_milters")
    if any(leads_to(service, milter, settings.socket, chrooted=False) for milter in local):
        yield warning(
            "non_smtpd_milters names Baleen, so mail sent from this host can get a verdict",
            "list only the other milters in non_smtpd_milters",
        )


def entries_for(service: Service, socket: str) -> list[Milter]:
    """The entries of a service's `smtpd_milters` that lead to our socket."""
    milters = service.milters()
    return [each for each in milters if leads_to(service, each, socket, chrooted=service.chrooted)]


def leads_to(service: Service, milter: Milter, socket: str, *, chrooted: bool) -> bool:
    """Whether smtpd, following this entry, arrives at our socket."""
    ours = parse_milter_socket(socket)
    kind, _, where = milter.address.partition(":")
    if isinstance(ours, HostPort):
        name, _, port = where.rpartition(":")
        names = {name.strip("[]"), ours.host}
        same_host = len(names) == 1 or names <= THIS_HOST or ours.host in ("0.0.0.0", "::")
        return kind == "inet" and port == str(ours.port) and same_host
    path = (service.queue / (where.lstrip("/") if chrooted else where)).resolve()
    if kind not in ("unix", "local") or (chrooted and not _is_inside(path, service.queue)):
        return False
    if path.exists() and Path(ours).exists():
        return path.samefile(ours)  # Also through a bind mount.
    return path == Path(ours).resolve()


def _is_inside(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())


def address_for(service: Service, socket: str) -> str | None:
    """How smtpd must write our socket, or None if it lies outside the chroot."""
    ours = parse_milter_socket(socket)
    if isinstance(ours, HostPort):
        return (
            f"inet:[{ours.host}]:{ours.port}"
            if ":" in ours.host
            else f"inet:{ours.host}:{ours.port}"
        )
    if _is_inside(Path(ours), service.queue):
        return f"unix:{Path(ours).resolve().relative_to(service.queue.resolve())}"
    return None if service.chrooted else f"unix:{Path(ours).absolute()}"


def _postconf_command(parameter: str, value: str) -> str:
    return f"postconf -e {shlex.quote(f'{parameter} = {value}')} && postfix reload"


def failing_open(address: str) -> str:
    """An entry that lets mail through while Baleen is down, and changes no other milter's."""
    return f"{{{address},default_action=accept}}"


def _why_not_attached(service: Service, socket: str) -> Finding:
    address = address_for(service, socket)
    if address is None:
        return problem(
            f"smtpd is chrooted in {service.queue}, and {socket} lies outside",
            f'set socket = "unix:{service.queue}/baleen/milter.sock" in the settings, restart '
            "the daemon, and name it unix:baleen/milter.sock in smtpd_milters",
        )
    current = service.settings["smtpd_milters"]
    for milter in service.milters():
        if leads_to(service, milter, socket, chrooted=False):
            return problem(
                f"smtpd is chrooted, so it looks for {milter.address} under {service.queue}",
                _postconf_command("smtpd_milters", current.replace(milter.address, address)),
            )
    return problem(
        f"no smtpd_milters entry leads to {socket}",
        f"{SET_UP}, or: "
        + _postconf_command(
            "smtpd_milters", ", ".join(filter(None, [current, failing_open(address)]))
        ),
    )


def _reachable(service: Service, socket: str) -> Iterator[Finding]:
    """Check that Postfix's user may open the socket."""
    path = parse_milter_socket(socket)
    if isinstance(path, HostPort):
        return
    if not host.is_root():
        yield skipped("only root can test the socket's permissions")
        return
    if not Path(path).exists():
        return  # The daemon's own check reports that.
    user = host.Account(service.settings["mail_owner"])
    obstacle = user.obstacle(Path(path), "w")
    if obstacle is None:
        yield ok(f"user {user.name} can reach {path}")
        return
    quoted = shlex.quote(str(obstacle))
    yield problem(
        f"user {user.name} can't reach the socket, because of {host.described(obstacle)}",
        f"chgrp {user.name} {quoted} && chmod g+{'x' if obstacle.is_dir() else 'w'} {quoted}",
    )


def _safe_when_down(service: Service, settings: Settings) -> Iterator[Finding]:
    for milter in entries_for(service, settings.socket):
        if milter.default_action != "accept":
            yield problem(
                f"while Baleen is down, Postfix's action for all mail is {milter.default_action}",
                f"{SET_UP}, or write Baleen's entry as {failing_open(milter.address)}",
            )


def _sees_mail(service: Service) -> bool:
    return not (service.skips_milters or service.settings["smtpd_proxy_filter"])


def _proxies(services: list[Service], socket: str) -> Iterator[Finding]:
    """Check that mail which goes through a proxy filter is scanned behind it.

    In front of a proxy filter, milters get no header or body (MILTER_README, "Limitations").
    """
    proxied = [each.name for each in services if each.settings["smtpd_proxy_filter"]]
    direct = [each for each in services if each.name not in proxied]
    returns = [each for each in direct if ON_LOOPBACK.match(each.name)]
    if not proxied or any(_sees_mail(each) and entries_for(each, socket) for each in returns):
        return
    mend = "name Baleen in smtpd_milters of the port where the filter hands mail back"
    if len(returns) == 1 and (address := address_for(returns[0], socket)):
        mend = _attach_command(returns[0], address, socket)
    yield problem(
        f"smtpd_proxy_filter keeps all mail on {', '.join(proxied)} from being scanned", mend
    )


def _attach_command(service: Service, address: str, socket: str) -> str:
    """The command that has this one service pass its mail to Baleen."""
    options = {}
    if not entries_for(service, socket):
        milters = f"{service.settings['smtpd_milters']} {failing_open(address)}"
        options["smtpd_milters"] = without_blanks(milters.strip())
    if service.skips_milters:
        options["receive_override_options"] = service.overrides_with_milters
    words = (f"{service.name}/{service.kind}/{name}={value}" for name, value in options.items())
    return f"postconf -P {shlex.join(words)} && postfix reload"


def _reinjection(attached: list[Service]) -> Iterator[Finding]:
    """Warn if mail is scanned again when a content filter hands it back.

    A service that clears content_filter, while another sets it, is where mail comes back.
    """
    if any(service.settings["content_filter"] for service in attached):
        for service in attached:
            if not service.settings["content_filter"]:
                yield warning(
                    f"mail that the content filter hands back on {service.name} is scanned again",
                    f"add `-o smtpd_milters=` to {service.name} in master.cf",
                )
