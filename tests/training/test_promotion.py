"""The one test that a new model must pass, from `retrain` and from `train`."""

import math
from dataclasses import replace

import numpy as np
import pytest

from baleen_core.model.model import Model
from baleen_trainer.features.gathering import gather
from baleen_trainer.learning.labels import choose
from baleen_trainer.learning.pipeline import Options, learn
from baleen_trainer.learning.promotion import Comparison, Count, compare, objection
from baleen_trainer.learning.retraining import with_verdict
from baleen_trainer.recipes.catalogue import DEFAULT
from tests import samples
from tests.training.mail import PLAN, mail

MORE_WANTED, LESS_SPAM = "it flags more wanted mail than the budget allows", "it catches less spam"


@pytest.mark.parametrize(
    ("wanted", "spam", "expected"),
    [
        ((1, 1), (800, 800), ""),
        ((1, 5), (800, 800), ""),
        ((1, 6), (800, 990), MORE_WANTED),
        ((6, 7), (800, 990), MORE_WANTED),
        ((9, 8), (800, 800), ""),
        ((1, 0), (800, 760), ""),
        ((1, 0), (800, 740), LESS_SPAM),
        ((20, 2), (800, 600), ""),
        ((20, 15), (800, 600), LESS_SPAM),
        ((20, 0), (800, 300), LESS_SPAM),
    ],
)
def test_false_positives_come_first_and_a_tie_goes_to_the_newer_model(wanted, spam, expected):
    counts = Comparison(Count(1000, *wanted), Count(1000, *spam, abs(spam[0] - spam[1])))
    assert objection(counts, 0.002) == expected


def test_a_loss_that_chance_explains_is_no_objection():
    assert not objection(Comparison(Count(50, 0, 0), Count(20, 15, 12, disputed=5)), 0.002)


@pytest.fixture(scope="module")
def sorted_mail():
    days = range(1000, 1100)
    ham, spam = (map(kind, range(100)) for kind in (samples.ham, samples.spam))
    return gather(mail(ham, False, days) + mail(spam, True, days), PLAN)


@pytest.fixture(scope="module")
def current(sorted_mail):
    return learn(choose(sorted_mail, [], math.inf), PLAN, Options(DEFAULT))


def test_mail_that_the_current_model_learned_does_not_flatter_it(sorted_mail, current):
    examples = choose(sorted_mail, [], math.inf)
    wanted, spam = compare(current.model, current, examples, PLAN)
    assert wanted.total == 0 and spam.total == 100 and spam.before == pytest.approx(spam.after)


def test_junk_is_not_taken_for_proof_that_the_current_model_was_right(sorted_mail, current):
    junked = gather(mail(map(samples.ham, range(200, 220)), True, range(900, 920)), PLAN)
    examples = choose([*sorted_mail, *(with_verdict(e, 5.1) for e in junked)], [], math.inf)
    new = learn(examples, PLAN, Options(DEFAULT))
    wiser = replace(new, scores=np.where([e.unconfirmed for e in examples], -10.0, new.scores))
    wanted, spam = compare(current.model, wiser, examples, PLAN)
    assert wanted.before > 19 and wanted.after == 0 and spam.total < 101


def test_train_replaces_a_model_with_a_plainly_worse_one_only_when_told_to(baleen, tmp_path):
    state, path = ["--state-dir", tmp_path / "state"], tmp_path / "state/current.model"
    assert baleen("train", *samples.write_sources(tmp_path, 100, 100), *state).status == 0
    good = Model.load(path).manifest.id
    mixed_up = samples.write_folder(tmp_path / "mixed", map(samples.ham, range(100, 200)))
    options = ["train", *["--ham", tmp_path / "ham"] * 2, "--spam", mixed_up]
    refused = baleen(*options, *state)
    assert refused.status == 2 and "of its spam" in refused.err and "--force" in refused.err
    assert Model.load(path).manifest.id == good
    assert baleen(*options, "--force", *state).status == 0 and Model.load(path).manifest.id != good


@pytest.mark.parametrize("trained_before", [False, True])
def test_swapped_paths_replace_no_model(baleen, tmp_path, trained_before):
    state, sources = ["--state-dir", tmp_path / "state"], samples.write_sources(tmp_path, 60, 60)
    if trained_before:
        assert baleen("train", *sources, *state).status == 0
    refused = baleen("train", "--ham", tmp_path / "spam", "--spam", tmp_path / "ham", *state)
    assert refused.status == 2 and "swapped" in refused.err
    assert (tmp_path / "state/current.model").exists() == trained_before


def test_a_little_spam_expiring_does_not_stop_the_learning(baleen, tmp_path):
    state = ["--state-dir", tmp_path / "state"]
    baleen("train", *samples.write_sources(tmp_path, 100, 12), *state)
    for path in sorted((tmp_path / "spam").iterdir())[:4]:
        path.unlink()
    assert "Promoted" in baleen("retrain", *state).out


def test_train_takes_the_same_mail_again_and_a_stricter_budget(baleen, tmp_path):
    options = ["train", *samples.write_sources(tmp_path, 60, 60), "--state-dir", tmp_path / "state"]
    for more in ([], [], ["--max-fp", "1e-7"]):
        assert baleen(*options, *more).status == 0
