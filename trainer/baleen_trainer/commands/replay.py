"""`baleen evaluate --replay`: train on the first half of a stream, and deliver the second."""

import argparse
import json
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from baleen_core.errors import BaleenError
from baleen_core.model.manifest import SPAM_SCORE, Source
from baleen_core.model.rates import Rate
from baleen_trainer import arguments
from baleen_trainer.features.examples import Example, in_order
from baleen_trainer.features.extraction import Plan
from baleen_trainer.features.gathering import SourceReader, gather, tell
from baleen_trainer.folds import Flags
from baleen_trainer.learning.labels import choose
from baleen_trainer.learning.pipeline import Options, train
from baleen_trainer.learning.replay import History, Users, replay
from baleen_trainer.measures import ranking_error
from baleen_trainer.recipes.catalogue import RECIPES
from baleen_trainer.site.options import site_settings

PLOTTED_POINTS = 200
DEFAULTS = {
    "retrains": 10,
    "learned": 0,
    "reported": 1.0,
    "wrong": 0.0,
    "users": Users.count,
    "delay": Users.delay,
    "recipe": "default",
    "max_fp": Options.max_fp,
    "seed": 0,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(**DEFAULTS)
    group = parser.add_argument_group("replaying a stream")
    add = group.add_argument
    add(
        "--replay",
        action="store_true",
        help="train on the first half, then run the second in order with reports and retraining",
    )
    add("--retrains", type=int, metavar="N", help="how often (default: %(default)s)")
    add("--learned", type=int, metavar="N", help="train on only the last N of the first half")
    add(
        "--reported",
        type=float,
        metavar="SHARE",
        help="the share of mistakes that users report (default: %(default)s)",
    )
    add(
        "--wrong",
        type=float,
        metavar="SHARE",
        help="the share of reports that are wrong (default: %(default)s)",
    )
    add("--users", type=int, metavar="N", help="who share the mail (default: %(default)s)")
    add(
        "--delay",
        type=int,
        metavar="N",
        help="a report comes N messages late (default: %(default)s)",
    )
    add("--recipe", choices=RECIPES, metavar="NAME", help="as for train")
    arguments.add_training_arguments(group, Options.max_fp)


def refuse_options(args: argparse.Namespace) -> None:
    """Refuse the options of --replay when that is not given.

    They would do nothing, and `--max-fp` would seem to move the threshold.
    """
    for name, default in DEFAULTS.items():
        if getattr(args, name) != default:
            raise BaleenError(f"--{name.replace('_', '-')} goes with --replay")


def run(args: argparse.Namespace, sources: Sequence[Source]) -> int:
    if args.model or not sources:
        raise BaleenError("--replay trains its own models on mail; leave out --model and --table")
    if not (0 <= args.reported <= 1 and 0 <= args.wrong < 1):
        raise BaleenError("--reported and --wrong are shares, from 0 to 1")
    if args.users < 1 or args.delay < 0 or args.learned < 0:
        raise BaleenError("--users must be at least 1, and --delay and --learned at least 0")
    reader = SourceReader(sources, lambda: site_settings(args))
    recipe = RECIPES[args.recipe]
    plan = Plan.of_groups(recipe.groups, recipe.keywords)
    first, second = _halves(reader, plan, args.learned)
    if not 0 <= args.retrains < max(len(second), 1):
        raise BaleenError("--retrains must be from 0 to the number of messages replayed")
    options = Options(recipe, seed=args.seed, max_fp=args.max_fp, tell=tell)
    model = train(choose(first, [], math.inf), plan, options).model

    users = Users(args.reported, args.wrong, args.users, args.delay)
    history = replay(model, first, second, plan, retrains=args.retrains, users=users, tell=tell)
    _print(history, as_json=args.json)
    if args.report:
        _plot(history, args.report, args.max_fp)
    return 0


def _halves(reader: SourceReader, plan: Plan, learned: int) -> tuple[list[Example], list[Example]]:
    examples = in_order(gather(reader.mail(), plan))
    return examples[: len(examples) // 2][-learned:], examples[len(examples) // 2 :]


def _rates(history: History, count: int) -> dict[str, Rate]:
    """The rates over the first `count` messages."""

    def share(events: Flags, among: Flags) -> Rate:
        return Rate(int((events & among)[:count].sum()), int(among[:count].sum()))

    spam, frozen = history.labels, history.frozen_scores >= SPAM_SCORE
    flagged, reported = np.array(history.scores) >= SPAM_SCORE, np.array(history.reported)
    return {
        "true_false_positives": share(flagged, ~spam),
        # To the site, ham is what passed and wasn't reported, and what was flagged and rescued.
        "reported_false_positives": share(flagged, flagged == reported),
        "frozen_false_positives": share(frozen, ~spam),
        "misses": share(~flagged, spam),
        "frozen_misses": share(~frozen, spam),
    }


def _print(history: History, *, as_json: bool) -> None:
    rates = _rates(history, len(history.labels))
    errors = {
        "one_minus_auc": ranking_error(history.labels, np.array(history.scores)),
        "frozen_one_minus_auc": ranking_error(history.labels, history.frozen_scores),
    }
    if as_json:
        counts = {name: {"count": r.count, "total": r.total} for name, r in rates.items()}
        print(json.dumps(counts | errors | {"promotions": history.promotions}))
        return
    print(f"{history.promotions} of {len(history.retrains)} retrainings promoted a model.")
    for name, rate in rates.items():
        print(f"{name.replace('_', ' ').capitalize() + ':':26}{rate}")
    if 0 < history.labels.sum() < len(history.labels):
        print("1-AUC: {:.3%}, and frozen {:.3%}".format(*errors.values()))


def _plot(history: History, path: Path, budget: float) -> None:
    from baleen_trainer.page import write_replay  # matplotlib takes a while to import

    times = np.unique(np.linspace(1, len(history.labels), PLOTTED_POINTS).astype(int)).tolist()
    rates = [_rates(history, count) for count in times]
    write_replay(
        path,
        times=times,
        true_rate=[r["true_false_positives"].value for r in rates],
        reported_rate=[r["reported_false_positives"].value for r in rates],
        frozen_rate=[r["frozen_false_positives"].value for r in rates],
        budget=budget,
        retrains=history.retrains,
    )
