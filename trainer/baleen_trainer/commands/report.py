"""Report mail as wanted or as spam.

Any account may run this, and a hook may run it for each message. So it only leaves the report in
the spool, and imports neither numpy nor the database library.
"""

import argparse
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from baleen_core.errors import BaleenError
from baleen_core.store.directory import prepare
from baleen_core.store.spool import MAX_REPORT_BYTES, MAX_REPORTER, Spool, is_for_wanted_mail
from baleen_core.terminal import printable
from baleen_trainer.phrases import message_count
from baleen_trainer.site.options import add_site_arguments, site_settings
from baleen_trainer.sources.imap.options import Store, add_account_arguments
from baleen_trainer.sources.mail import Mail, Skip, print_skipped, read_stream
from baleen_trainer.sources.wrappers import unwrapped

STANDARD_INPUT = "-"
BULK_NOTE = "The next retraining learns them. To act on a message at once, report it by itself."
_MAY_ENCLOSE = re.compile(rb"message/|multipart/(?:mixed|digest)|\.eml", re.IGNORECASE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    label = parser.add_mutually_exclusive_group(required=True)
    label.add_argument("--ham", action="store_true", help="the mail is wanted")
    label.add_argument("--spam", action="store_true", help="the mail is spam")
    parser.add_argument(
        "paths",
        nargs="*",
        type=add_account_arguments(parser),
        metavar="PATH",
        help="a message or mailbox (default: standard input)",
    )
    parser.add_argument(
        "--reporter", default="", metavar="NAME", help="who says so (default: your account)"
    )
    parser.add_argument(
        "--moved-to",
        metavar="FOLDER",
        help="with --ham, report nothing if FOLDER is for trash, junk, drafts or sent mail",
    )
    wrapping = parser.add_mutually_exclusive_group()
    wrapping.add_argument(
        "--whole", action="store_true", help="report each message itself, never its attachments"
    )
    wrapping.add_argument(
        "--attached", action="store_true", help="report only the messages attached to each"
    )
    add_site_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if len(args.reporter) > MAX_REPORTER:
        raise BaleenError(f"--reporter is longer than {MAX_REPORTER} characters")
    if args.ham and args.moved_to and not is_for_wanted_mail(args.moved_to):
        if not args.paths:
            sys.stdin.buffer.read()  # Dovecot takes unread input for a failure.
        print(f"Nothing reported: a move to {printable(args.moved_to)} is no rescue.")
        return 0
    # The settings may hold a database password, and so be closed to the mail user.
    state_dir = args.state_dir or site_settings(args).state_dir
    skipped = []

    def skip(name: str, reason: str) -> None:
        skipped.append(name)
        print_skipped(name, reason)

    # All are opened first, so that a mistyped path stops the command before it reports anything.
    sources = [_read(path, skip, args) for path in args.paths or [STANDARD_INPUT]]
    mails = chain.from_iterable(sources)
    first = list(islice(mails, 2))
    reporter, bulk, reported = printable(args.reporter)[:MAX_REPORTER], len(first) > 1, 0
    for raw in _messages(chain(first, mails), args, skip):
        _drop(state_dir, raw, spam=args.spam, reporter=reporter, bulk=bulk)
        reported += 1
    if not reported:
        raise BaleenError("found no message to report")
    summary = f"Reported {message_count(reported)} as {'spam' if args.spam else 'ham'}"
    print(f"{summary}, and skipped {len(skipped):,}." if skipped else f"{summary}.")
    if bulk:
        print(BULK_NOTE, file=sys.stderr)
    return 0


def _messages(mails: Iterable[Mail], args: argparse.Namespace, skip: Skip) -> Iterator[bytes]:
    for mail in mails:
        if len(mail.raw) > MAX_REPORT_BYTES:
            skip(mail.source, f"it is larger than {MAX_REPORT_BYTES >> 20} MB")
        elif (original := unwrapped(mail.raw)) != mail.raw:
            yield original
        elif args.whole:
            yield mail.raw
        elif found := _messages_meant(mail.raw, only_attached=args.attached):
            yield from found
        else:
            skip(mail.source, "no message is attached to it")


def _messages_meant(raw: bytes, *, only_attached: bool) -> list[bytes]:
    """The messages attached to a forward, or else the message itself."""
    if not only_attached and not _MAY_ENCLOSE.search(raw):
        return [raw]
    # Importing the parser adds half to our time, so it waits until there may be a use for it.
    from baleen_trainer.sources.forwarded import attached_messages, meant_messages

    return attached_messages(raw) if only_attached else meant_messages(raw)


def _read(path: Store, skip: Skip, args: argparse.Namespace) -> Iterator[Mail]:
    if str(path) == STANDARD_INPUT:
        return read_stream(sys.stdin.buffer.read(), "standard input", skip)
    from baleen_trainer.sources.sources import read_only

    return read_only(
        path,
        skip,
        lambda line: print(printable(line)),
        spam=args.spam,
        settings=lambda: site_settings(args),
    )


def _drop(state_dir: Path, raw: bytes, *, spam: bool, reporter: str, bulk: bool) -> None:
    """Leave one report in the spool."""
    spool = Spool(state_dir)
    try:
        if not spool.path.exists():
            prepare(state_dir)
        spool.drop(raw, spam=spam, reporter=reporter, bulk=bulk)
    except OSError as error:
        raise BaleenError(f"cannot leave the report in {spool.path}: {error.strerror}") from error
