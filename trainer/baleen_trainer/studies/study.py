"""Run one paper's trials on whatever part of its data is there."""

import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from tqdm import tqdm

from baleen_core.errors import BaleenError
from baleen_trainer.studies import finding
from baleen_trainer.studies.datasets import Data, labelled_mail
from baleen_trainer.studies.papers import RECIPES, STUDIES
from baleen_trainer.studies.results import StreamResult, StudyResult, TrialResult, summarise
from baleen_trainer.studies.stream import run_stream
from baleen_trainer.studies.trials import Effort, run_trial


def run_study(
    name: str, folder: Path, effort: Effort, show: Callable[[TrialResult], None]
) -> StudyResult:
    """Run a paper's trials, passing each to `show` as it ends. `not_run` lists what is missing."""
    started = time.monotonic()
    study = STUDIES[name]
    full = effort.folds is None
    not_run: list[str] = []
    trials, stream = [], []
    try:
        for recipe in study.recipes:
            RECIPES[recipe].classifier(0)  # raises if it needs an extra that isn't installed
        for result in _trials(name, folder, effort, not_run):
            show(result)
            trials.append(result)
        if full:
            stream = _stream(study.recipes, folder)
    except BaleenError as error:
        not_run.append(str(error))
    return StudyResult(
        name=name,
        title=study.title,
        setting="full" if full else "quick",
        trials=trials,
        stream=stream,
        not_run=list(dict.fromkeys(not_run)),
        seconds=time.monotonic() - started,
    )


def _trials(name: str, folder: Path, effort: Effort, not_run: list[str]) -> Iterator[TrialResult]:
    @cache
    def load(loader: Callable[[Path], Data]) -> Data | None:
        try:
            return loader(folder)
        except BaleenError as error:
            not_run.append(str(error))
            return None

    for trial in STUDIES[name].trials():
        if (data := load(trial.data)) is not None:
            fits = run_trial(trial, data, effort)
            shown = tqdm(fits, str(trial.protocol), unit=" fits", disable=None, leave=False)
            yield summarise(trial, data, effort, list(shown))


def _stream(recipes: tuple[str, ...], folder: Path) -> list[StreamResult]:
    mails = labelled_mail(finding.require(folder, finding.SPAMASSASSIN))
    return [run_stream(RECIPES[name], mails) for name in recipes]
