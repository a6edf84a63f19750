"""Remove what the site remembers of a sender: history, rescues, reports and being written to."""

import argparse

from baleen_core.sender.domains import owner_of
from baleen_core.terminal import printable
from baleen_trainer.site.access import open_site
from baleen_trainer.site.options import add_site_arguments, address_or_domain, site_settings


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
    names = list(map(address_or_domain, args.names))
    with open_site(settings.state_dir, settings.ledger) as site:
        for name in names:
            count = site.forget(name)
            what = name if "@" in name else f"{owner_of(name)} and its addresses"
            entries = f"{count:,} {'entry' if count == 1 else 'entries'}"
            said = f"Forgot {what}: {entries}." if count else f"Nothing known of {what}."
            print(printable(f"{said} No earlier report counts against its mail."))
    return 0
