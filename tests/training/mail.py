"""Training on mail that is held in memory."""

import itertools
import math

from baleen_core.message import parse
from baleen_core.model.manifest import SPAM_SCORE
from baleen_trainer.features.extraction import Plan
from baleen_trainer.features.gathering import gather
from baleen_trainer.learning.labels import choose
from baleen_trainer.learning.pipeline import Options, train
from baleen_trainer.recipes.catalogue import DEFAULT
from baleen_trainer.sources.mail import Mail

PLAN = Plan.of_groups(DEFAULT.groups, keywords=0)


def mail(messages, spam, times=None):
    pairs = zip(messages, times or itertools.repeat(None), strict=False)
    return [Mail(f"{spam} {number}", raw, spam, time) for number, (raw, time) in enumerate(pairs)]


def flagged(model, messages):
    return sum(model.score(parse(raw)) >= SPAM_SCORE for raw in messages)


def trained_on(mails):
    plan = Plan.of_groups(DEFAULT.groups, DEFAULT.keywords)
    return train(choose(gather(mails, plan), [], math.inf), plan, Options(DEFAULT))
