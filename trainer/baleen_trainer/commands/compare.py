"""Train several recipes on the same mail, and judge them all on the same held-out part of it.

Each is trained as `baleen train` would train it. No model is written.
"""

import argparse
import json
import random
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace

import msgspec

from baleen_core.errors import BaleenError
from baleen_core.message import parse
from baleen_core.model.model import Model
from baleen_core.model.rates import Rate
from baleen_trainer import arguments, measures
from baleen_trainer.features.extraction import Plan
from baleen_trainer.features.gathering import SourceReader, gather, tell
from baleen_trainer.learning.labels import choose
from baleen_trainer.learning.pipeline import Options, Trained, train
from baleen_trainer.learning.scoring import count_verdicts
from baleen_trainer.learning.tables import check_recipe, read_tables, train_on_table
from baleen_trainer.recipes import Recipe
from baleen_trainer.recipes.catalogue import RECIPES
from baleen_trainer.site.options import add_site_arguments, site_settings
from baleen_trainer.sources.mail import Mail

TIMED_MESSAGES = 200
HEADINGS = ("Recipe", "Columns", "1-AUC", "False positives", "Caught", "Training", "CPU/message")


@dataclass(frozen=True)
class Result:
    """How one recipe did on the held-out mail. A table has no messages to time."""

    recipe: str
    columns: int
    ranking_error: float
    ham: int
    false_positives: int
    spam: int
    caught: int
    training_seconds: float
    cpu_seconds_per_message: float | None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_source_arguments(parser, tables=True)
    add = parser.add_argument
    add(
        "--recipe",
        nargs="+",
        action="extend",
        choices=RECIPES,
        metavar="NAME",
        help="of %(choices)s (default: all that can be trained here)",
    )
    arguments.add_training_arguments(parser, Options.max_fp)
    add("--json", action="store_true", help="print a line of JSON for each recipe")
    add_site_arguments(parser)


def run(args: argparse.Namespace) -> int:
    reader = SourceReader(arguments.sources_of(args), lambda: site_settings(args))
    recipes = _recipes(args.recipe, on_table=bool(args.table))
    trainings = [Options(recipe, seed=args.seed, max_fp=args.max_fp) for recipe in recipes]
    if args.table:
        table = read_tables(args.table)
        results = [_judge(lambda o: train_on_table(table, o), each, []) for each in trainings]
    else:
        mail = _SharedMail(reader, recipes)
        results = [_judge(mail.train, each, mail.sample) for each in trainings]
    results.sort(key=lambda result: result.ranking_error)
    lines = [json.dumps(asdict(r)) for r in results] if args.json else _describe(results, args)
    print("\n".join(lines))
    return 0


def _recipes(names: list[str] | None, *, on_table: bool) -> list[Recipe]:
    """A recipe that can't be trained is an error if it was asked for, and otherwise left out."""
    recipes = []
    for name in dict.fromkeys(names or RECIPES):
        try:
            if on_table:
                check_recipe(RECIPES[name])
            RECIPES[name].classifier(0)
        except BaleenError as error:
            if names:
                raise
            tell(f"Left out {name}: {error}")
        else:
            recipes.append(RECIPES[name])
    return recipes


class _SharedMail:
    """The mail, read once with every recipe's columns, so that all see the same messages."""

    def __init__(self, reader: SourceReader, recipes: Sequence[Recipe]) -> None:
        groups = dict.fromkeys(group for recipe in recipes for group in recipe.groups)
        self._plan = Plan.of_groups(groups, max(r.keywords for r in recipes))
        self.sample: list[bytes] = []
        read = gather(self._sampling(reader.mail()), self._plan)
        self._examples = choose(read, [], time.time())
        tell(f"Read {len(read):,} messages")

    def _sampling(self, mails: Iterable[Mail]) -> Iterator[Mail]:
        """Pass the mail on, and keep an even sample of it to time the models on."""
        chance = random.Random(0)
        for seen, mail in enumerate(mails):
            if seen < TIMED_MESSAGES:
                self.sample.append(mail.raw)
            elif (place := chance.randint(0, seen)) < TIMED_MESSAGES:
                self.sample[place] = mail.raw
            yield mail

    def train(self, options: Options) -> Trained:
        offered = Plan.of_groups(options.recipe.groups, 0).columns
        return train(self._examples, self._plan, replace(options, offered=offered))


def _judge(training: Callable[[Options], Trained], options: Options, sample: list[bytes]) -> Result:
    tell(f"Training {options.recipe.name}")
    started = time.monotonic()
    trained = training(options)
    seconds = time.monotonic() - started
    holdout = count_verdicts(trained.judged_labels, trained.judged_scores)
    if not holdout.ham or trained.unconfirmed_spam == holdout.spam:
        raise BaleenError("too little spam to judge on: what Baleen filed by itself doesn't count")
    return Result(
        recipe=options.recipe.name,
        columns=len(trained.model.manifest.columns),
        ranking_error=measures.ranking_error(trained.judged_labels, trained.judged_scores),
        training_seconds=seconds,
        cpu_seconds_per_message=_scoring_cost(trained.model, sample) if sample else None,
        **msgspec.structs.asdict(holdout),
    )


def _scoring_cost(model: Model, sample: list[bytes]) -> float:
    started = time.thread_time()
    for raw in sample:
        model.score(parse(raw))
    return (time.thread_time() - started) / len(sample)


def _describe(results: list[Result], args: argparse.Namespace) -> list[str]:
    rows = [HEADINGS, *map(_cells, results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    held_out = "a random fifth of the rows" if args.table else "the newest fifth of the mail"
    return [
        f"Held out: {held_out}, {results[0].ham:,} ham and {results[0].spam:,} spam.",
        f"Thresholds are set for a budget of {100 * args.max_fp:g}%. Brackets hold 95% intervals.",
        "The recipe that ranks spam above ham best, with the lowest 1-AUC, comes first.",
        "",
        *("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows),
    ]


def _cells(result: Result) -> tuple[str, ...]:
    cpu = result.cpu_seconds_per_message
    return (
        result.recipe,
        f"{result.columns:,}",
        f"{result.ranking_error:.3%}",
        _with_interval(Rate(result.false_positives, result.ham), digits=2),
        _with_interval(Rate(result.caught, result.spam), digits=1),
        f"{result.training_seconds:.1f} s",
        "-" if cpu is None else f"{1000 * cpu:.2f} ms",
    )


def _with_interval(rate: Rate, digits: int) -> str:
    low, high = (f"{100 * bound:.{digits}f}" for bound in rate.interval)
    return f"{rate.value:.{digits}%} ({low}-{high})"
