"""The site's correction of the general model, and what holds it back."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit

from baleen_core.model.model import STARTER, Model
from baleen_trainer.classifiers.stacking import Stacker, balanced
from baleen_trainer.features.gathering import gather
from baleen_trainer.learning import fitting, general, points
from baleen_trainer.learning.labels import choose
from baleen_trainer.learning.pipeline import Options, learn
from baleen_trainer.learning.retraining import with_verdict
from baleen_trainer.learning.scoring import score_examples
from baleen_trainer.recipes.catalogue import DEFAULT
from baleen_trainer.sources.index import list_index
from tests import samples
from tests.training.mail import PLAN, mail

NAMES = ("evidence:text", "world:known_author", "evidence:fields")
GENERAL = {"evidence:text": 2.0, "world:known_author": -2.0, "bias": -1.0}
SPAM = np.arange(4000) % 2 * 1.0
SIGN = 2 * SPAM - 1
NOISE = np.random.default_rng(0).normal(0, 1, (4000, 3))


def weighed(rows, names=NAMES, count=4000, **more):
    spam = SPAM[:count]
    stacker = Stacker(names, GENERAL)
    return stacker.weigh(rows[:count], spam, balanced(spam, np.ones(count)), **more).export()


def fitted(rows, labels):
    data = fitting.Dataset.undated(list(NAMES), rows, labels)
    return fitting.fit(replace(data, general=GENERAL), Stacker())


def test_with_no_mail_it_is_the_starter():
    examples = gather(
        mail([*map(samples.ham, range(20)), *map(samples.spam, range(20))], False), PLAN
    )
    nothing = learn([], PLAN, Options(DEFAULT)).model
    ours, theirs = (score_examples(m, examples, PLAN) for m in (nothing, Model.load(STARTER)))
    assert ours == pytest.approx(theirs, abs=0.6)  # The starter's tables have fewer slots.


def test_the_sites_mail_outweighs_the_general_model_as_it_grows():
    rows = np.column_stack([NOISE[:, 0], 0 * SPAM, SIGN + NOISE[:, 1]])
    few, many = (weighed(rows, count=count).weights[0] for count in (2, 4000))
    assert few[0] > 0.5 > 0.2 > many[0] and few[2] < 1 < 1.5 < many[2]


def test_one_class_alone_moves_no_weight():
    assert not balanced(np.ones(50), np.ones(50)).any()
    assert balanced(np.arange(309) < 9, np.ones(309)).sum() < 40


def test_no_fact_is_worth_more_than_a_few_points_nor_changes_sides():
    for known, weight in ((1 - SPAM, -2.5), (SPAM, 0.0)):
        rows = np.column_stack([NOISE[:, 0], known, NOISE[:, 1]])
        assert weighed(rows).weights[0][1] == pytest.approx(weight)


def test_evidence_that_would_junk_wanted_mail_in_general_is_trusted_less():
    rows = np.column_stack([SIGN + NOISE[:, 0] / 2, 0 * SPAM, SIGN + NOISE[:, 1] / 2])
    unfamiliar = np.array([[0.0, 0.0, 2.0]])
    alone, held_back = (weighed(rows, general_ham=ham) for ham in (None, unfamiliar))
    assert held_back.decide(unfamiliar) < alone.decide(unfamiliar) - 2


def test_the_guard_catches_padded_spam_and_spends_almost_nothing_of_the_budget():
    names = (*NAMES[:2], "evidence:passage")
    rows = np.column_stack([3 * SIGN + NOISE[:, 0], 0 * SPAM, 1.5 * SIGN + NOISE[:, 1]])
    classifier = weighed(rows, names)
    assert classifier.decide(np.array([[-3.0, 0.0, 3.0]])) > 2.7
    assert (classifier.decide(rows[SPAM == 0]) > 2.7).mean() < 0.001
    ordinary = rows[(SPAM == 0) & (rows[:, 2] < 0) & (rows[:, 0] > -3)]
    assert classifier.decide(ordinary) == pytest.approx(
        ordinary @ classifier.weights[0] + classifier.bias[0]
    )


def test_spam_in_the_inboxes_neither_flattens_the_odds_nor_counts_as_wanted():
    rows = np.column_stack([2 * SIGN + NOISE[:, 0] / 2, 0 * SPAM, 0 * SPAM])
    labels = (SPAM > 0) & (np.arange(4000) % 40 != 1)
    fit = fitted(rows, labels)
    assert np.mean(fit.odds[labels] > 2.7) > 0.9
    assert fit.wanted[(SPAM > 0) & ~labels].mean() < 0.35


def test_where_spam_is_rare_hard_ham_is_less_readily_taken_for_a_stray():
    def chance_wanted(every):
        labels, ones = np.arange(4000) % every == 1, np.ones(4000)
        rows = np.column_stack([4.0 * labels - 2, 0 * ones, 0 * ones])
        rows[0, 0] = 1.5
        fit = fitted(rows, labels)
        return logit(fit.wanted[0]) + fit.odds[0]

    assert chance_wanted(20) - chance_wanted(2) == pytest.approx(math.log(19), abs=0.1)


def test_the_threshold_is_set_on_the_served_score_with_memory(monkeypatch):
    examples = gather(mail(map(samples.ham, range(60)), False), PLAN)
    before = learn(examples, PLAN, Options(DEFAULT)).model.manifest.threshold
    learn_points = points.learn_points
    served = np.full(60, before + 3)
    monkeypatch.setattr(points, "learn_points", lambda *a: learn_points(*a)._replace(served=served))
    after = learn(examples, PLAN, Options(DEFAULT)).model.manifest.threshold
    assert after == pytest.approx(before + 3, abs=0.01)


def test_a_gateways_rescues_and_misses_do_not_teach_that_the_evidence_points_wrong():
    rescued = [with_verdict(e, 9) for e in gather(mail(map(samples.spam, range(30)), False), PLAN)]
    missed = [with_verdict(e, 0) for e in gather(mail(map(samples.ham, range(30)), True), PLAN)]
    reports = [replace(e, reporter="ann", for_everyone=True) for e in (*rescued, *missed)]
    model = learn(choose([], reports, math.inf), PLAN, Options(DEFAULT)).model
    weights = dict(zip(model.manifest.columns, model.classifier.weights[0], strict=True))
    starter = general.general_weights(PLAN.columns)
    assert weights == pytest.approx({name: starter.get(name, 0) for name in weights})


def test_spam_alone_does_not_teach_that_the_sites_language_is_spam():
    words = "grüezi merci vielmal zäme chunnsch znüni poschte velo billett perron morn hüt".split()
    spam = [
        samples.written([*words, *samples.PITCH[:6]], n, domain="example.net") for n in range(200)
    ]
    wanted = gather(
        mail([samples.written(words, n, domain="example.org") for n in range(30)], False), PLAN
    )
    model = learn(choose(gather(mail(spam, True), PLAN), [], 0), PLAN, Options(DEFAULT)).model
    before, after = (score_examples(m, wanted, PLAN) for m in (Model.load(STARTER), model))
    assert after.max() < 5 and (after - before).mean() < 2


def test_shipped_mail_that_the_site_has_too_is_not_learned_twice(corpora):
    raws = [path.read_bytes() for path, _ in list_index(corpora / "commercial/index")]
    left = general.for_site(gather(mail(raws, False), PLAN)).sources
    assert (left == "commercial").sum() < 20 and (left == "newsletters").sum() == 300
