"""`baleen reproduce`: run the papers' experiments on a folder of data.

A paper whose data is missing is named with where to get it, and the others still run. It is an
error only if nothing could be run.
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path

import msgspec

from baleen_core.errors import BaleenError
from baleen_core.files import write_atomically
from baleen_core.terminal import printable
from baleen_trainer.studies import tabulation
from baleen_trainer.studies.papers import STUDIES, SWARMS
from baleen_trainer.studies.plots import write_study
from baleen_trainer.studies.results import StudyResult, TrialResult
from baleen_trainer.studies.study import run_study
from baleen_trainer.studies.trials import FULL, QUICK

MAX_SEEDS = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paper",
        nargs="?",
        choices=[*STUDIES, *SWARMS],
        metavar="PAPER",
        help=f"one of {', '.join(STUDIES)}, or a recipe's name (default: all)",
    )
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("BALEEN_CORPORA"),
        metavar="DIR",
        help="the folder that holds the data sets (default: $BALEEN_CORPORA)",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("reproduced"),
        metavar="DIR",
        help="where to write each paper's page of plots and its JSON (default: reproduced)",
    )
    setting = parser.add_mutually_exclusive_group()
    setting.add_argument(
        "--quick", action="store_true", help="two seeds, two folds and short searches (the default)"
    )
    setting.add_argument(
        "--full", action="store_true", help="every fold, full searches and the spamassassin stream"
    )
    parser.add_argument("--seeds", type=int, metavar="N", help="run seeds 1 to N in every trial")


def run(args: argparse.Namespace) -> int:
    if args.data is None:
        raise BaleenError("name the folder of data with --data; an empty one lists what to get")
    if not args.data.is_dir():
        raise BaleenError(f"--data takes a folder, and {args.data} is not one")
    effort = FULL if args.full else QUICK
    if args.seeds is not None:
        if not 1 <= args.seeds <= MAX_SEEDS:
            raise BaleenError(f"--seeds must be from 1 to {MAX_SEEDS}")
        effort = replace(effort, seeds=args.seeds)
    args.out.mkdir(parents=True, exist_ok=True)
    ran = False
    for name, study in STUDIES.items():
        if args.paper in (None, name, *study.recipes):
            print(f"== {name}: {study.title}\n", flush=True)
            result = run_study(name, args.data, effort, _show_trial)
            _finish(result, args.out)
            ran = ran or bool(result.trials or result.stream)
    if not ran:
        raise BaleenError("nothing could be run; the lines above say what is missing")
    return 0


def _show_trial(trial: TrialResult) -> None:
    print(tabulation.heading(trial), tabulation.description(trial), sep="\n", end="\n\n")
    for table in (tabulation.measures_table, tabulation.spread_table, tabulation.tests_table):
        print(*tabulation.aligned(table(trial)), sep="\n", end="\n\n", flush=True)


def _finish(study: StudyResult, folder: Path) -> None:
    if study.stream:
        print(*tabulation.aligned(tabulation.stream_table(study.stream)), sep="\n", end="\n\n")
    for reason in study.not_run:
        print(f"Not run: {printable(reason)}")
    if study.trials or study.stream:
        page = folder / f"{study.name}.html"
        write_study(page, study)
        write_atomically(page.with_suffix(".json"), msgspec.json.encode(study))
        print(f"The {study.setting} setting took {study.seconds:,.0f} s. The plots are in {page}")
    print(flush=True)
