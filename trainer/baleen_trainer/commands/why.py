"""Show recorded verdicts as they were given. The exit status is 1 if there is none.

It only reads the ledger, and imports the model's libraries only when it is given a message.
"""

import argparse
import json
import re
import sys
from collections.abc import Iterator

from baleen_core.errors import BaleenError
from baleen_core.settings import Settings
from baleen_core.store.ledger.database import Database
from baleen_core.store.ledger.search import Wanted
from baleen_core.terminal import printable
from baleen_trainer.admin import listing, lookup
from baleen_trainer.admin.why.output import Shown, as_json, as_text
from baleen_trainer.periods import add_since_argument
from baleen_trainer.site.options import add_site_arguments, site_settings

SHOWN = 20
_NETWORK = re.compile(r"(?:[\d.]+\.\d+|[\da-f]*:[\da-f:]+)/\d+", re.IGNORECASE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "key",
        nargs="?",
        default="-",
        metavar="QUEUE-ID|BALEEN-ID|ADDRESS|DOMAIN|FILE",
        help="also a Message-ID or a client's IP address; a domain includes its subdomains; "
        "- or nothing reads a message from standard input",
    )
    add_since_argument(parser)
    listing.add_listing_arguments(parser, SHOWN)
    add_site_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if _NETWORK.fullmatch(args.key):
        raise BaleenError("cannot search by a network; name one client's address")
    settings = site_settings(args)
    limit, found = listing.limit_of(args, SHOWN), False
    with lookup.existing_ledger(settings) as database:
        found_verdicts = _verdicts(database, settings, args.key, args.since or 0.0, limit + 1)
        for shown in listing.newest(found_verdicts, limit):
            print(json.dumps(as_json(shown)) if args.json else as_text(shown))
            found = True
    if not found:
        lines = [f"No verdict found for {printable(args.key)}.", lookup.how_long_kept(settings)]
        print(*lines, *_search_limits(args.key), sep="\n", file=sys.stderr)
    return int(not found)


def _search_limits(key: str) -> list[str]:
    """What a search by such a key can't find."""
    if "@" in key:
        return [lookup.ALIASES, "A Message-ID is found only if the message arrived with it."]
    if lookup.names_a_file(key):
        return []
    return [
        "A user is found by the whole address, and a client by its IP address, not its name. "
        "For a subject, run `baleen history --subject`."
    ]


def _verdicts(
    database: Database, settings: Settings, key: str, since: float, most: int
) -> Iterator[Shown]:
    def search(wanted: Wanted) -> list[Shown]:
        return list(map(Shown, lookup.find_verdicts(database, wanted, since, most)))

    if lookup.names_a_file(key):
        from baleen_trainer.admin.why.messages import verdicts_on  # numpy takes a while to import

        return verdicts_on(key, search, database, settings)
    return iter(search(lookup.wanted_by(key)))
