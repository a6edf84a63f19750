"""The reasons for a score: that each has words, and that its points are the model's own."""

from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baleen_core import columns
from baleen_core.columns.analysis import Analysis
from baleen_core.message import parse
from baleen_core.model import reason_words, reasons
from baleen_core.model.classifiers.bounded import BoundedLinear
from baleen_core.model.classifiers.linear import Linear
from baleen_core.model.classifiers.scaled import Scaled, Scaling
from baleen_core.model.manifest import Manifest
from baleen_core.model.model import Model
from baleen_core.model.score import add_up
from baleen_core.sender.facts import Facts, Recollection, Ruling
from baleen_milter.scan.policy import REASONS

COLUMNS = ("sender:oddity", "sender:agreement", "word_freq_money", "keyword:free")
COLUMNS += ("structure:list_id",)
WEIGHTS, TYPICAL = [2.0, -1.0, 0.1, 0.2, -3.0], [1.0, 0.5, 0.0, 0.0, 0.25]
RAW = b"From: ann@example.org\nTo: bob@example.test\n\nfree money https://bit.ly/x at once now\n"
WIDE = ([-99] * 5, [99] * 5)
CLASSIFIERS = {
    "linear": Linear(WEIGHTS, 0),
    "bounded": BoundedLinear(*WIDE, WEIGHTS, 0),
    "its floor": BoundedLinear(*WIDE, [[0] * 5, WEIGHTS], [-99, 0]),
    "any other": Scaled(Scaling(np.ones(5), np.zeros(5)), Linear(WEIGHTS, 0)),
}


def model_of(classifier, names=COLUMNS, **more):
    fixed = {"features": columns.VERSION, "recipe": "", "seed": 0, "max_fp": 1, "max_reject_fp": 1}
    manifest = Manifest(
        columns=names, classifier=classifier.kind, threshold=0, slope=2, **fixed, **more
    )
    return Model(manifest, classifier, {}, np.array(TYPICAL))


def moved(score):
    rest = (reason_words.BASELINE, reason_words.INTERPLAY)
    return {code: points for code, points in score.terms.items() if code not in rest}


def test_every_column_and_decision_has_plain_words():
    names = [name for group in columns.GROUPS.values() for name in (*group.columns, *group.views)]
    codes = {*map(reasons.code_of, names), *REASONS} - {"mature", "history", "rule"}
    assert codes <= set(reason_words.WORDS)
    assert {reason_words.NOT + code for code in reason_words.STATEMENTS} <= set(reason_words.WORDS)
    # Sieve rules look for "Yes" anywhere in X-Spam-Status.
    assert not any("yes" in code for code in reason_words.WORDS)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_every_classifier_gives_the_points_of_the_facts_behind_its_score(kind):
    model = model_of(CLASSIFIERS[kind])
    analysis = Analysis(parse(RAW), Facts(listings=("client",)))
    money, free = model.row(analysis)[2:4]
    score = model.judge(analysis)
    assert sum(score.terms.values()) == pytest.approx(score.total)
    assert score.total == pytest.approx(model.scores(np.array([model.row(analysis)]))[0] + 4)
    assert money and moved(score) == pytest.approx(
        {
            "shortener": 4,
            "links-all-foreign": 2,
            "no-agreement": 1,
            "wording": 0.2 * money + 0.4 * free,
            "not-list-id": 1.5,
            "client-listed": 4,
        }
    )


def test_a_model_of_words_alone_has_one_reason():
    model = model_of(
        CLASSIFIERS["any other"], [f"keyword:{word}" for word in "a b c money e".split()]
    )
    score = model.judge(Analysis(parse(RAW)))
    ordinary = model.scores(np.array([TYPICAL]))[0]
    assert moved(score) == pytest.approx({"wording": score.total - ordinary})


def test_a_bound_limits_what_the_facts_share():
    model = model_of(BoundedLinear([0] * 5, [0.75] * 5, WEIGHTS, 0))
    points = model.judge(Analysis(parse(RAW))).terms
    assert (points["shortener"], points["links-all-foreign"]) == (2, 1)


def test_memory_tells_a_stranger_from_a_known_sender():
    model = model_of(CLASSIFIERS["linear"], points={"memory:mature": 0.8})

    def of(held, has_sender):
        return model.with_memory({}, held, has_sender).terms

    assert of(Recollection(mature=True), True) == {"first-mail": 0.8}
    assert of(Recollection(mature=True, met=True), True) == {"new-sender": 0.8}
    known = of(Recollection(mature=True, address_good=1), True)
    assert known == pytest.approx({"known-sender": -0.2})
    assert of(Recollection(), False) == {}


def test_what_overruled_the_score_comes_first_and_the_baseline_last():
    terms = {"baseline": 3.0, "wording": 9.0, "markup": 0.01}, {"known-sender": -1.0}
    replied = reasons.written(add_up(*terms, "reply"))
    assert replied == ["reply:-6.1", "wording:+9.0", "known-sender:-1.0", "baseline:+3.0"]
    blocked = add_up(*terms, "reply", overruling={"blocked-link": 100, "protected-name": 100})
    assert reasons.written(blocked, ["spared-postmaster"]) == [
        "blocked-link:+88.0",
        "protected-name:+0.0",
        "wording:+9.0",
        "spared-postmaster:+0.0",
        "baseline:+3.0",
    ]


POINTS = st.floats(-50, 50)


@given(POINTS, POINTS, st.sampled_from(get_args(Ruling)), POINTS, st.booleans())
def test_the_terms_add_up_to_the_score(wording, history, ruling, required, blocked):
    rules = {"blocked-link": 100.0} if blocked else {}
    score = add_up({"wording": wording}, {"known-sender": history}, ruling, required, rules)
    assert sum(score.terms.values()) == pytest.approx(score.total, abs=1e-9)
    assert score.alone == wording


def test_a_column_without_weight_is_not_computed():
    def is_counted(weights):
        analysis = Analysis(parse(RAW))
        model = model_of(BoundedLinear(*WIDE, weights, [0, -99]))
        total, counted = model.judge(analysis).total, "counted" in vars(analysis)
        assert total == pytest.approx(model.scores(np.array([model.row(analysis)]))[0])
        return counted

    assert not is_counted([[2, -1, 0, 0, -3], [1, 0, 0, 0, 0]])
    assert is_counted([[2, -1, 0, 0, -3], [1, 0, 1, 0, 0]])
