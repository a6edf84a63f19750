"""Remove what the site remembers of a sender: history, rescues, reports and being written to."""

import argparse
from collections.abc import Iterator, Sequence

from baleen_core.columns.analysis import Analysis
from baleen_core.errors import BaleenError
from baleen_core.memory.traits import person, traits_of
from baleen_core.message import parse
from baleen_core.sender.domains import owner_of
from baleen_core.settings import ADDRESS_OR_DOMAIN
from baleen_core.store.ledger.reports import ReportedMail
from baleen_core.terminal import printable
from baleen_trainer.site.access import open_site
from baleen_trainer.site.options import add_site_arguments, site_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names",
        nargs="+",
        metavar="ADDRESS|DOMAIN",
        help="a domain stands for its registered domain, with every address in it",
    )
    add_site_arguments(parser)


def run(args: argparse.Namespace) -> int:
    settings = site_settings(args)
    names = [name.strip("<> ").lower().removeprefix("*").removeprefix("@") for name in args.names]
    for name in names:
        if not ADDRESS_OR_DOMAIN.fullmatch(name):
            raise BaleenError(f"{name!r} is neither user@example.org nor example.org")
    with open_site(settings.state_dir, settings.ledger) as site:
        reports = site.reported_mail()
        for name in names:
            count = site.forget(name, _bands_from(name, reports))
            what = name if "@" in name else f"{owner_of(name)} and its addresses"
            entries = f"{count:,} {'entry' if count == 1 else 'entries'}"
            print(printable(f"Forgot {what}: {entries}." if count else f"Nothing known of {what}."))
    return 0


def _bands_from(name: str, reports: Sequence[ReportedMail]) -> Iterator[bytes]:
    """The texts of the sender's reported mail, which would go on junking its next message."""
    part = int("@" in name)
    for report in reports:
        message = parse(report.raw)
        if message.sender and person(message.sender)[part] == person(name)[part]:
            yield from traits_of(Analysis(message)).bands
