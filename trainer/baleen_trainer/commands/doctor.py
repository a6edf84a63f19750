"""`baleen doctor`: check a live installation, and say how to mend what is wrong.

It changes no setting, and its test message counts in no rate. It exits with 1 if it finds a
problem, and with 0 if it finds only warnings.
"""

import argparse
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from baleen_core.errors import BaleenError
from baleen_core.settings import DEFAULT_PATH, Settings, load_settings
from baleen_core.terminal import printable
from baleen_trainer.admin.doctor import (
    attachments,
    budget,
    daemon,
    dovecot,
    host,
    model,
    postfix,
    sendmail,
    settings_file,
)
from baleen_trainer.admin.doctor.findings import AS_ROOT, Finding, problem, skipped, warning
from baleen_trainer.site.options import add_site_arguments, site_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_site_arguments(parser)
    add = parser.add_argument
    server = parser.add_mutually_exclusive_group().add_argument
    server(
        "--postfix", type=Path, metavar="DIR", help="Postfix's configuration, if not its default"
    )
    server("--sendmail", type=Path, metavar="FILE", help="sendmail.cf, if not in /etc/mail")
    add("--dovecot", type=Path, metavar="FILE", help="dovecot.conf, if not Dovecot's default")
    add("--amavis", type=Path, metavar="PATH", help="Amavis's settings, if not in a usual place")


def run(args: argparse.Namespace) -> int:
    from baleen_trainer.admin.doctor import accounts  # The IMAP library takes a while to import.

    try:
        load_settings(args.config)  # `site_settings` would take a closed file for the defaults.
        settings = site_settings(args)
    except BaleenError as error:
        denied = isinstance(error.__cause__, PermissionError)
        _show("settings", problem(str(error), AS_ROOT if denied else "see docs/settings.md"))
        return 1
    checks = {
        "settings": settings_file.check(settings, args.config or DEFAULT_PATH),
        "model": model.check(settings),
        "attachments": attachments.check(),
        "daemon": daemon.check_scan(settings),
        "metrics": daemon.check_metrics(settings),
        "rates": budget.check(settings),
        "mail server": _check_mail_server(settings, args),
        "feedback": _check_feedback(settings, args.dovecot),
        "accounts": accounts.check(settings),
    }
    levels = []
    for subject, check in checks.items():
        for finding in _completed(check):
            _show(subject, finding)
            levels.append(finding.level)
    print(f"\nProblems: {levels.count('PROBLEM')}. Warnings: {levels.count('warning')}.")
    return int("PROBLEM" in levels)


def _show(subject: str, finding: Finding) -> None:
    print(f"{finding.level:8} {subject}: {printable(finding.text)}", flush=True)
    if finding.mend:
        print(f"{'':8} to mend: {printable(finding.mend)}")


def _completed(check: Iterable[Finding]) -> Iterator[Finding]:
    """A check that can't finish is a finding too, and the others still run."""
    try:
        yield from check
    except (BaleenError, OSError, subprocess.TimeoutExpired) as error:
        mend = "mend that, and run this again" if host.is_root() else AS_ROOT
        yield problem(f"the check could not finish: {error}", mend)


def _check_mail_server(settings: Settings, args: argparse.Namespace) -> Iterator[Finding]:
    postconf = host.find_program("postconf")
    if postconf and not args.sendmail:
        yield from postfix.check(settings, postconf, args.postfix, args.amavis)
    elif args.sendmail or sendmail.DEFAULT_CONFIG.exists():
        yield from sendmail.check(settings, args.sendmail or sendmail.DEFAULT_CONFIG)
    else:
        yield warning("found neither Postfix nor Sendmail", "install one, or put postconf on PATH")


def _check_feedback(settings: Settings, config: Path | None) -> Iterator[Finding]:
    if doveconf := host.find_program("doveconf"):
        yield from dovecot.check(settings, doveconf, config)
    elif not settings.imap:
        yield skipped("no Dovecot on this host, so reports must come through `baleen report`")
