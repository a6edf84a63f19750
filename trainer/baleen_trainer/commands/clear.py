"""End the suspicion that a login is hijacked, on every host, so that its mail flows again."""

import argparse
import shlex

from baleen_core.errors import BaleenError
from baleen_core.outbound.suspects import login_name
from baleen_core.terminal import printable
from baleen_trainer.site.access import open_site
from baleen_trainer.site.options import add_site_arguments, site_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("login", metavar="LOGIN", help="as `baleen status` names it")
    parser.add_argument(
        "--wanted",
        action="store_true",
        help="the mail was the user's own: learn its recipients, and accept more like it",
    )
    add_site_arguments(parser)


def run(args: argparse.Namespace) -> int:
    settings, login = site_settings(args), login_name(args.login)
    with open_site(settings.state_dir, settings.ledger) as site:
        if not site.clear(settings, login, wanted=args.wanted):
            raise BaleenError(f"{login} is not a suspect; `baleen status` names those that are")
    learned = "now counts as usual for it" if args.wanted else "taught Baleen nothing"
    lines = [f"Cleared {login}. The mail that raised the alarm {learned}."]
    if settings.outbound.action == "hold":
        held = f"baleen held {shlex.quote(login)}"
        lines += [
            "What was held is still in the queue. With Postfix, run one of these on each host:",
            f"  {held} | postsuper -H - && postqueue -f    to send it",
            f"  {held} | postsuper -d - hold               to delete it, with the user's own",
        ]
    print("\n".join(map(printable, lines)))
    return 0
