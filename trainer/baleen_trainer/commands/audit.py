"""Review a random sample of flagged mail, to measure the false positives that nobody reports."""

import argparse
from collections import Counter
from collections.abc import Sequence
from enum import Enum

from baleen_core.errors import BaleenError
from baleen_core.message import header, parse
from baleen_core.settings import Settings
from baleen_core.settings.imap import is_url
from baleen_core.store.ledger.audits import Drawn
from baleen_core.terminal import printable
from baleen_trainer.phrases import local_time
from baleen_trainer.site.access import Site, open_site
from baleen_trainer.site.options import add_site_arguments
from baleen_trainer.site.sources import settings_with_logins, site_sources
from baleen_trainer.sources.imap.options import Store, add_account_arguments
from baleen_trainer.sources.mail import print_skipped, read_path
from baleen_trainer.sources.sources import on_server
from baleen_trainer.sources.verdict_ids import verdict_ids

DEFAULT_COUNT = 30
PREVIEW_CHARACTERS = 1500
PROMPT = "[h]am, [s]pam, [u]nsure, show [a]ll, [q]uit? "


class Answer(Enum):
    HAM = "h"
    SPAM = "s"
    UNSURE = "u"
    ALL = "a"
    QUIT = "q"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "stores",
        nargs="*",
        type=add_account_arguments(parser),
        metavar="STORE",
        help="where delivered mail is kept (default: the --mailboxes that the model learned from)",
    )
    parser.add_argument(
        "--count",
        type=int,
        default=DEFAULT_COUNT,
        metavar="N",
        help="how many messages to draw (default: %(default)s)",
    )
    parser.add_argument(
        "--again", action="store_true", help="try those that earlier audits left unreviewed"
    )
    add_site_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.count < 1:
        raise BaleenError("--count must be at least 1")
    settings = settings_with_logins(args)
    with open_site(settings.state_dir, settings.ledger) as site:
        sample = site.draw(args.count, again=args.again)
        if not sample:
            print("There is no flagged mail left to review.")
            return 0
        found = _find(site, sample, args.stores or _trained_stores(settings), settings)
        outcomes = _review(site, sample, found)
    print(
        f"\nReviewed {outcomes['ham'] + outcomes['spam']}: {outcomes['ham']} wanted, "
        f"{outcomes['spam']} spam. Unreviewed: {outcomes['missing']} not found, "
        f"{outcomes['unsure']} unsure. `baleen status` shows the rate."
    )
    return 0


def _trained_stores(settings: Settings) -> list[str]:
    if stores := [source.path for source in site_sources(settings) if source.kind == "mailboxes"]:
        return stores
    raise BaleenError("name the mail store, as in `baleen audit /var/vmail`")


def _find(
    site: Site, sample: Sequence[Drawn], stores: Sequence[Store], settings: Settings
) -> dict[str, bytes]:
    sought = {drawn.id: drawn for drawn in sample}
    found: dict[str, bytes] = {}
    any_mail = False
    sources = [
        on_server(str(store), lambda: settings, print_skipped).scanned_as(sought)
        if is_url(store)
        else read_path(store, print_skipped)
        for store in stores
    ]
    for mail in (mail for source in sources for mail in source):
        any_mail = True
        for drawn in filter(None, map(sought.get, verdict_ids(mail.raw))):
            if mail.rewritten or site.is_same_message(drawn, mail.raw):
                found[drawn.id] = mail.raw
        if len(found) == len(sought):
            break
    if not any_mail:  # A wrong path must not use up the sample.
        raise BaleenError(f"found no mail in {', '.join(map(str, stores))}")
    return found


def _review(site: Site, sample: Sequence[Drawn], found: dict[str, bytes]) -> Counter[str]:
    outcomes: Counter[str] = Counter()
    for number, drawn in enumerate(sample, start=1):
        scanned = f"queue id {drawn.queue_id or 'unknown'}, scanned {local_time(drawn.time)}"
        print(printable(f"=== {number} of {len(sample)}: {drawn.id}, {scanned}"))
        if drawn.id not in found:
            print("Not found in the mail store.")
            site.record_unreviewed(drawn)
            outcomes["missing"] += 1
            continue
        answer = _ask_reviewer(found[drawn.id])
        if answer is Answer.QUIT:
            break
        if answer is Answer.UNSURE:
            site.record_unreviewed(drawn)
        else:
            site.record_review(drawn, found[drawn.id], wanted=answer is Answer.HAM)
        outcomes[answer.name.lower()] += 1
    return outcomes


def _ask_reviewer(raw: bytes) -> Answer:
    """Show a message without its score, which would sway the reviewer, and ask what it is."""
    message = parse(raw)
    for name in (b"From", b"To"):
        print(
            printable(f"{name.decode()}: {header.decode(message.headers.get(name.lower(), b''))}")
        )
    print(printable(f"Subject: {message.subject}"))
    for part in message.parts:
        if part.file_name:
            print(printable(f"Attached: {part.file_name}"))
    _show(message.text[:PREVIEW_CHARACTERS])
    if len(message.text) > PREVIEW_CHARACTERS:
        print(f"({len(message.text) - PREVIEW_CHARACTERS:,} more characters)")
    while (answer := _ask()) is Answer.ALL:
        _show(message.text)
    return answer


def _show(text: str) -> None:
    """Quote each line, so that mail can't pose as our own output."""
    for line in text.expandtabs().splitlines():
        if line.strip():
            print(f"| {printable(line)}")


def _ask() -> Answer:
    answers = {word: answer for answer in Answer for word in (answer.value, answer.name.lower())}
    while True:
        try:
            reply = input(PROMPT).strip().lower()
        except EOFError:
            return Answer.QUIT
        if reply in answers:
            return answers[reply]
