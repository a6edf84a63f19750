"""A recipe as a filter: trained on the first half of a stream, and frozen on the second."""

import time
from collections.abc import Sequence

from baleen_core.errors import BaleenError
from baleen_core.message import parse
from baleen_trainer.features.extraction import Plan
from baleen_trainer.features.gathering import gather
from baleen_trainer.learning.labels import choose
from baleen_trainer.learning.pipeline import Options, train
from baleen_trainer.measures import missed_at, ranking_error
from baleen_trainer.recipes import Recipe
from baleen_trainer.sources.mail import Mail
from baleen_trainer.studies.results import StreamResult


def run_stream(recipe: Recipe, mails: Sequence[Mail]) -> StreamResult:
    """Train on the first half and score the second, timing each message as the daemon reads it."""
    past, future = mails[: len(mails) // 2], mails[len(mails) // 2 :]
    labels = [bool(mail.spam) for mail in future]
    if len(set(labels)) < 2:
        raise BaleenError("the second half of the stream needs both ham and spam")
    plan = Plan.of_groups(recipe.groups, recipe.keywords)
    model = train(choose(gather(past, plan), [], time.time()), plan, Options(recipe)).model
    started = time.process_time()
    scores = [model.score(parse(mail.raw)) for mail in future]
    seconds = time.process_time() - started
    return StreamResult(
        recipe=recipe.name,
        columns=len(model.manifest.columns),
        ranking_error=ranking_error(labels, scores),
        missed_at_one_percent=missed_at(labels, scores, 0.01),
        seconds_per_message=seconds / len(future),
    )
