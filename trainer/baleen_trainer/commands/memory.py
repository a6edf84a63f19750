"""List what reports and rescues now junk or pass: for whom, why, and until when."""

import argparse
import json
import time

from baleen_core.memory.effects import EVERYONE, Effect
from baleen_core.memory.traits import person
from baleen_core.terminal import printable
from baleen_trainer.site.access import open_site
from baleen_trainer.site.options import add_site_arguments, address_or_domain, site_settings

_SCOPES = {
    "list": "all mail through the list that {} wrote to",
    "sender": "all mail from {}",
    "kind": "mail from {} with the same name and List-Id",
    "copies": "near copies of a message from {}",
    "others": "other companies' near copies of a message from {}",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names",
        nargs="*",
        metavar="ADDRESS|DOMAIN",
        help="list only what concerns these senders or users",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object for each")
    add_site_arguments(parser)


def run(args: argparse.Namespace) -> int:
    settings = site_settings(args)
    names = list(map(address_or_domain, args.names))
    with open_site(settings.state_dir, settings.ledger) as site:
        effects = site.memory_effects()
    effects = [e for e in effects if not names or any(_concerns(e, name) for name in names)]
    for effect in effects:
        print(json.dumps(effect._asdict()) if args.json else printable(_in_words(effect)))
    if not (effects or args.json):
        print("No recorded report junks or passes any such mail.")
    return 0


def _concerns(effect: Effect, name: str) -> bool:
    part = int("@" in name)
    people = (effect.sender, effect.user, effect.reporter)
    return any(person(one)[part] == person(name)[part] for one in people if one != EVERYONE)


def _in_words(effect: Effect) -> str:
    does = {"pass": "Passes", "junk": "Junks", "points": f"Adds {effect.points:.1f} points to"}
    mail = _SCOPES[effect.scope].format(effect.sender or "no single sender")
    act = "rescued it" if effect.action == "pass" else "reported it as spam"
    return (
        f"{does[effect.action]} {mail}, for {effect.user}, until {_date(effect.until)}: "
        f"{effect.reporter} {act} on {_date(effect.time)}."
    )


def _date(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(moment))
