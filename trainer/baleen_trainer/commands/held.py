"""List the queue ids of a login's mail in Postfix's hold queue, for `postsuper` and `postcat`.

It asks the queue itself: a hijacker changes the envelope sender, and Postfix reuses old ids.
"""

import argparse
import json
import re
from collections.abc import Iterator

from baleen_core.errors import BaleenError
from baleen_core.outbound.suspects import login_name
from baleen_trainer.admin.doctor.host import find_program
from baleen_trainer.admin.release import programs

IDS_AT_ONCE = 500

# As `postcat -e` prints them: the start of a queue file, with its id, and the login.
_RECORD = re.compile(
    r"^\*\*\* ENVELOPE RECORDS (?:\S*/)?(\w+) \*\*\*$|^named_attribute: sasl_username=(.*)$",
    re.MULTILINE,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("login", metavar="LOGIN", help="as `baleen status` names it")


def run(args: argparse.Namespace) -> int:
    for queue_id, login in _held():
        if login_name(login) == login_name(args.login):
            print(queue_id)
    return 0


def _held() -> Iterator[tuple[str, str]]:
    """The id and the login of each held message that a login sent."""
    if not (find_program("postqueue") and find_program("postcat")):
        raise BaleenError("found no Postfix; with Sendmail, `mailq -qQ` lists held mail")
    ids = _held_ids()
    while ids:
        try:
            envelopes = _output_of("postcat", "-qe", *ids[:IDS_AT_ONCE])
        except BaleenError:  # postcat stops at a message that has left the queue meanwhile.
            still_held = set(_held_ids())
            if still_held.issuperset(ids[:IDS_AT_ONCE]):
                raise
            ids = [one for one in ids if one in still_held]
            continue
        queue_id = ""
        for next_id, login in _RECORD.findall(envelopes):
            queue_id = next_id or queue_id
            if login:
                yield queue_id, login
        del ids[:IDS_AT_ONCE]


def _held_ids() -> list[str]:
    queued = map(json.loads, filter(None, _output_of("postqueue", "-j").split("\n")))
    return [one["queue_id"] for one in queued if one["queue_name"] == "hold"]


def _output_of(name: str, *arguments: str) -> str:
    """Run a command with no time limit, since a hijacked login may have filled the queue."""
    return programs.run(name, *arguments).decode(errors="replace")
