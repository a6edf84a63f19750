"""Score messages as the daemon would, with the site's `[[rules]]` but not its lists.

The exit status is 0 whatever the verdicts.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from baleen_core.columns.analysis import Analysis
from baleen_core.errors import BaleenError
from baleen_core.message import parse
from baleen_core.message.gtube import GTUBE_SCORE, is_test
from baleen_core.model.manifest import VERDICT_LABELS
from baleen_core.model.model import Model
from baleen_core.model.reason_words import DECISIONS
from baleen_core.model.rules import PatternRules, terms_of
from baleen_core.settings import Settings, SettingsError
from baleen_core.settings.rules import PatternRule
from baleen_core.terminal import print_notice, printable
from baleen_core.verdict_fields import Stated, shown_score, stated
from baleen_trainer.admin.explanation import Explanation, explain
from baleen_trainer.arguments import add_model_arguments, model_of
from baleen_trainer.site.options import site_settings
from baleen_trainer.site.records import with_records
from baleen_trainer.sources.imap.options import add_account_arguments
from baleen_trainer.sources.index import read_index
from baleen_trainer.sources.mail import Mail, print_skipped, read_stream, skipping
from baleen_trainer.sources.sources import read_store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        type=add_account_arguments(parser),
        metavar="PATH",
        help="a message, mailbox, folder or archive; - or nothing reads standard input",
    )
    parser.add_argument("--index", type=Path, metavar="FILE", help="score what an index lists")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each message")
    parser.add_argument(
        "--explain", action="store_true", help="show the columns and words behind each score"
    )
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> int:
    model = model_of(args)
    settings = _settings(args, model)
    rules, required, scored = PatternRules(settings.rules), settings.spam_score, 0
    for mail in with_records(_mail(args), lambda: site_settings(args)):
        verdict = None
        with skipping(mail, print_skipped):
            message = parse(mail.raw)
            analysis = Analysis(message, mail.facts)
            matched = rules.matching(message, analysis.facts)
            judged = model.judge(analysis, required, of_rules=terms_of(matched))
            score = GTUBE_SCORE if is_test(message) else judged.total
            why = explain(model, message, mail.facts) if args.explain else None
            before = stated(message.fields) if args.explain else None
            verdict = model.manifest.labels[score >= required]
        if verdict is None:
            continue
        if args.json:
            result = {"source": mail.source, "verdict": verdict, "score": score}
            if matched:
                result["rules"] = {rule.name: rule.points for rule in matched}
            if before:
                result |= {"model": model.manifest.id, "on_arrival": before._asdict()}
            print(json.dumps(result | asdict(why) if why else result))
        else:
            print(f"{verdict:4} {shown_score(score, required):>6}  {printable(mail.source)}")
            if before:
                _print_difference(before, model.manifest.id, verdict)
            if why:
                _print_explanation(why, matched)
        scored += 1
    if not scored:
        raise BaleenError("found no mail to check")
    return 0


def _settings(args: argparse.Namespace, model: Model) -> Settings:
    """The site's settings, for its rules and `spam_score`.

    If the default file can't be used, the check goes on without them, and says so.
    """
    if model.manifest.labels != VERDICT_LABELS:
        return Settings()
    try:
        return site_settings(args)
    except SettingsError as error:
        if args.config:
            raise
        print_notice(f"Without the site's rules, some scores may differ: {error}")
        return Settings()


def _mail(args: argparse.Namespace) -> Iterator[Mail]:
    if args.index:
        yield from read_index(args.index, print_skipped)
    for path in args.paths or ([] if args.index else ["-"]):
        if str(path) == "-":
            yield from read_stream(sys.stdin.buffer.read(), "-", print_skipped)
        else:
            yield from read_store(path, print_skipped, lambda: site_settings(args))


def _print_difference(before: Stated, model_id: str, verdict: str) -> None:
    """What the header says, unless this run only repeats it."""
    said = f"{before.verdict}, with a score of {before.score:.1f}"
    if before.reason in DECISIONS:
        said += f", because {DECISIONS[before.reason]}"
    if before.model != model_id:
        print(f"  Another model, {before.model}, judged it on arrival: {said}.")
        print(f"  This is model {model_id}. For that one, add --model {before.model}.")
    elif before.verdict != verdict or before.reason in DECISIONS:
        print(f"  On arrival it was {said}. `baleen why` shows that verdict.")


def _print_explanation(why: Explanation, rules: list[PatternRule]) -> None:
    if rules:
        print("  Rules:")
    for rule in rules:
        print(f"    {rule.points:+6.2f}  {rule.name}")
    print("  Columns, with their effect on the score:")
    for column in why.columns:
        print(f"    {column.effect:+6.2f}  {printable(column.name)} = {column.value:.3g}")
    if why.words:
        print("  Words:")
    for word in why.words:
        print(f"    {word.effect:+6.2f}  {printable(word.word)}")
