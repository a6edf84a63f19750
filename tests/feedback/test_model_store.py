"""`baleen models`, and the promise that a crash leaves a working model."""

import itertools
import os
import shutil
import sys
import time

import pytest

from baleen_core.errors import BaleenError
from baleen_core.model.model import STARTER, Model
from baleen_core.store.models import KEPT_MODELS, ModelStore
from tests.feedback.scene import DAY, tiny_model

IDS = [tiny_model(seed).manifest.id for seed in range(20)]
CRASHED = 9


@pytest.fixture
def store(scene):
    """Model 0 was copied into place, and then 1 and 2 were promoted."""
    store = ModelStore(scene.state_dir)
    for seed in (1, 2):
        store.promote(tiny_model(seed), f"reason {seed}")
    return store


def serving(store):
    return IDS.index(Model.load(store.in_use()).manifest.id)


def test_a_new_site_uses_the_starter(tmp_path):
    assert ModelStore(tmp_path / "state").in_use() == STARTER
    assert ModelStore(tmp_path / "state").entries() == []


def test_list_and_show(scene, store):
    rows = [line.split() for line in scene.run("models").out.splitlines()[1:]]
    assert [row[0] for row in rows] == [IDS[2], IDS[1], IDS[0]]
    assert (rows[0][1], rows[0][-2:]) == ("current", ["reason", "2"])
    shown = scene.run("models", "show", IDS[1][:6]).out
    assert "seed 1" in shown and "0.10% (2 of 2,000" in shown and "word_freq_money" in shown
    assert "no model in the store" in scene.run("models", "show", "../x").err


def test_rollback_walks_back_and_skips_what_was_rolled_back_from(scene, store):
    scene.run("models", "rollback")
    assert serving(store) == 1
    store.promote(tiny_model(3), "better")
    for expected in (1, 0):
        scene.run("models", "rollback")
        assert serving(store) == expected
    assert "no earlier model" in scene.run("models", "rollback").err
    assert serving(store) == 0


def test_a_model_keeps_its_age_through_a_rollback(scene):
    store, then = ModelStore(scene.state_dir), time.time() - 40 * DAY
    os.utime(store.current_path, (then, then))
    store.promote(tiny_model(1), "better")
    store.roll_back()
    assert store.current_path.stat().st_mtime == pytest.approx(then, abs=1)


def test_a_pin_stops_promotion_until_it_is_lifted(scene, store):
    scene.run("models", "pin", IDS[0])
    assert (serving(store), scene.status()["pinned"]) == (0, True)
    with pytest.raises(BaleenError, match="pinned"):
        store.promote(tiny_model(3), "better")
    scene.run("models", "unpin")
    store.promote(tiny_model(3), "better")
    assert serving(store) == 3


def test_a_damaged_model_is_never_served_and_can_be_rolled_back_from(scene, store):
    (scene.state_dir / "models" / f"{IDS[1]}.model").write_bytes(b"damaged")
    assert IDS[1] in scene.run("models", "rollback").err
    assert serving(store) == 2
    store.current_path.write_bytes(b"damaged")
    scene.run("models", "rollback")
    assert serving(store) == 2


def test_the_shelf_keeps_only_the_newest(scene, store):
    for seed in range(3, 15):
        store.promote(tiny_model(seed), "better")
    assert [entry.id for entry in store.entries()] == IDS[15 - KEPT_MODELS : 15]
    assert len(list((scene.state_dir / "models").glob("*.model"))) == KEPT_MODELS


def crashes(change, step):
    """Run `change` in a child that dies, with no clean-up, before its `step`th file operation."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == CRASHED
    steps = itertools.count()

    def die(event, _):
        if (event == "open" or event.startswith("os.")) and next(steps) == step:
            os._exit(CRASHED)

    try:
        sys.addaudithook(die)
        change()
    finally:
        os._exit(0)


@pytest.mark.parametrize(
    ("change", "after"),
    [
        (lambda store: store.promote(tiny_model(3), "better"), 3),
        (lambda store: store.roll_back(), 1),
        (lambda store: store.pin(IDS[0]), 0),
    ],
    ids=["promote", "rollback", "pin"],
)
def test_a_crash_at_any_point_leaves_a_working_model(store, tmp_path, change, after):
    seen = set()
    for step in itertools.count():
        copy = ModelStore(shutil.copytree(store.state_dir, tmp_path / f"crash{step}"))
        crashed = crashes(lambda copy=copy: change(copy), step)
        seen.add(serving(copy))
        assert all(copy.load(entry.id) for entry in copy.entries())
        if not crashed:
            break
        copy.unpin()
        copy.promote(tiny_model(4), "the next night")
    assert seen == {2, after} and serving(copy) == after and step > 10
