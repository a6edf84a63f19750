"""Mail each user what was junked or held since the last digest, and nothing if there was none."""

import argparse
import time
from collections import Counter
from functools import cache

from baleen_core.errors import BaleenError
from baleen_core.store import marks
from baleen_core.store.ledger import notices
from baleen_core.terminal import printable
from baleen_trainer.admin import listing, lookup
from baleen_trainer.admin.digest.sending import send
from baleen_trainer.admin.digest.users import Users
from baleen_trainer.phrases import listed
from baleen_trainer.site.options import add_site_arguments, site_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--to",
        type=listing.name,
        action="append",
        default=[],
        metavar="WHO",
        help="only this address or domain, of those that get digests; it may be repeated",
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="list who would get a digest, and send none"
    )
    add_site_arguments(parser)


def run(args: argparse.Namespace) -> int:
    settings, started = site_settings(args), time.time()
    users = Users(settings, frozenset(args.to))
    if not users.named:
        print(
            f"Digests go to the mail server's domains: {listed(sorted(users.own))}. See digest.to."
        )
    with lookup.existing_ledger(settings) as database, database.for_command():
        mail_of = notices.due(database, cache(users.user_of))
        if outside := users.leading_outside(mail_of):
            print(
                f"Aliases left out, as they lead outside the site or to a program: "
                f"{len(outside):,}. One that digest.to names gets its digest all the same."
            )
        due = [(user, mail_of[user]) for user in sorted(mail_of.keys() - outside)]
        if args.dry_run:
            for user, mail in due:
                print(f"{printable(user)}: {len(mail):,} junked or held")
            print(f"Digests due: {len(due):,}. None was sent.")
            return 0
        key = marks.save_key(settings.state_dir, database.key)
        outcomes = Counter(send(database, settings.digest, key, *digest) for digest in due)
        # A server that refuses everyone is set up wrongly, and the mail must stay due meanwhile.
        took_none = outcomes["refused"] and not outcomes["sent"]
        if not (args.to or outcomes["deferred"] or took_none):
            notices.note_complete_run(database, started)
    print(f"Digests sent: {outcomes['sent']:,}.")
    if outcomes["refused"]:
        print(f"Refused by the mail server, as for an unknown user: {outcomes['refused']:,}.")
    if outcomes["deferred"]:
        raise BaleenError(
            f"the mail server deferred {outcomes['deferred']:,}; the next run tries them again"
        )
    return 0
