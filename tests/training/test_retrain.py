"""`baleen retrain` and `baleen evaluate --replay`."""

import json
import mailbox
import re
import shutil

import pytest

from baleen_core.model.model import Model
from baleen_trainer.cli import main
from baleen_trainer.features import hash_store
from baleen_trainer.sources.index import list_index
from bench.files import mail_with, part, pdf
from tests import samples
from tests.training.mail import flagged

NEW = range(5000, 5100)
ENCLOSED = "Content-Type: message/rfc822\n"
CRYPTO = ["wallet", "token", "airdrop", "staking", "ledger", "seed", "mint", "swap"]


@pytest.fixture(scope="module")
def trained_once(tmp_path_factory):
    """A trained site's folder, and a copy to restore it from, as the model names its paths."""
    folder, copy = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("copy")
    sources = samples.write_sources(folder, 300, 200)
    assert main(["train", *sources, "--state-dir", str(folder / "state")]) == 0
    shutil.copytree(folder, copy, symlinks=True, dirs_exist_ok=True)
    return folder, copy


@pytest.fixture
def home(trained_once):
    """The trained site's folder, with `ham`, `spam` and `state` as the training left them."""
    folder, copy = trained_once
    shutil.rmtree(folder)
    return shutil.copytree(copy, folder, symlinks=True)


@pytest.fixture
def site(baleen, home):
    """Runs commands on the trained site."""

    def run(*arguments):
        return baleen(*arguments, "--state-dir", home / "state")

    run.model = lambda: Model.load(home / "state/current.model")
    return run


def report(site, label, messages, path, *more):
    box = mailbox.mbox(path)
    for raw in messages:
        box.add(raw)
    box.close()
    assert site("report", label, path, *more).status == 0


def test_reported_misses_are_learned_with_the_same_mask(site, home):
    def campaign(number):
        return samples.written(CRYPTO, number, domain="example.com")

    before = site.model()
    assert flagged(before, map(campaign, NEW)) < 50
    report(site, "--spam", map(campaign, range(400, 420)), home / "missed")
    result = site("retrain")
    assert "Promoted" in result.out
    assert site.model().manifest.columns == before.manifest.columns
    assert flagged(site.model(), map(campaign, NEW)) >= 90
    assert flagged(site.model(), map(samples.ham, NEW)) == 0


def test_new_mail_in_the_sources_is_learned(site, home):
    samples.write_folder(home / "ham", map(samples.ham, range(300, 340)))
    assert "Promoted" in site("retrain").out
    assert site.model().manifest.ham == 340


def test_features_are_cached_without_text_and_expire_with_their_source(site, home):
    cache = home / "state/features.cache"
    again = site("retrain")
    assert "500 from cache" in again.err and "nothing new to learn" in again.out
    assert b"lottery" not in cache.read_bytes().rpartition(b"tried")[2]
    size = cache.stat().st_size
    for path in sorted((home / "ham").iterdir())[:150]:
        path.unlink()
    site("retrain")
    assert cache.stat().st_size < 0.8 * size
    cache.write_bytes(b"damaged")
    assert " 0 from cache" in site("retrain").err


def test_train_leaves_the_cache_that_retrain_would_make(baleen, tmp_path, monkeypatch):
    """The model is young, so a search is due, and the look must come before that too.

    The training keeps its hashes on disk, as a large one does, and the retraining doesn't.
    """
    state, cache = ["--state-dir", tmp_path / "state"], tmp_path / "state/features.cache"
    sources = samples.write_sources(tmp_path, 60, 5)
    enclosing = samples.message("Fwd", samples.spam(99).decode(), headers=ENCLOSED)
    samples.write_folder(tmp_path / "spam", [enclosing, mail_with(part("a.pdf", pdf("a lottery")))])
    with monkeypatch.context() as large:
        large.setattr(hash_store, "MAX_IN_MEMORY", 1000)
        baleen("train", *sources, "--optimizer", "none", *state)
    left = cache.read_bytes()
    assert b"lottery" not in left.rpartition(b"tried")[2]
    looked = baleen("retrain", *state)
    assert "67 from cache" in looked.err and "nothing new" in looked.out
    cache.unlink()
    baleen("retrain", *state)
    assert cache.read_bytes() == left


def test_a_refused_model_is_not_fitted_again_until_something_changes(baleen, tmp_path):
    def site(*arguments):
        return baleen(*arguments, "--state-dir", tmp_path / "state")

    quick = ["--groups", "spambase", "--optimizer", "none"]
    site("train", *samples.write_sources(tmp_path, 100, 40), *quick)
    for path in sorted((tmp_path / "ham").iterdir())[40:]:
        path.unlink()
    assert "too few to replace" in site("retrain").out
    assert "nothing new to learn" in site("retrain").out
    samples.write_folder(tmp_path / "ham", map(samples.ham, range(300, 400)))
    (tmp_path / "baleen.toml").write_text("max_fp = 0.001")
    said = site("retrain", "--config", tmp_path / "baleen.toml").out
    current = Model.load(tmp_path / "state/current.model").manifest.id
    assert re.findall(r"(?:Model|Promoted) (\w{12})\b", said) == [current] * 2


@pytest.mark.parametrize("reporter", ["root", "ann"])
@pytest.mark.parametrize("label", ["--ham", "--spam"])
def test_a_thousand_false_reports_from_one_user(site, home, label, reporter):
    lie = samples.spam if label == "--ham" else samples.ham
    report(site, label, map(lie, range(1000, 2000)), home / "lies", "--reporter", reporter)
    assert site("retrain").status == 0
    assert flagged(site.model(), map(samples.ham, NEW)) == 0
    assert flagged(site.model(), map(samples.spam, NEW)) >= 85


@pytest.mark.parametrize("emptied", [False, True])
def test_a_vanished_source_stops_promotion(site, home, emptied):
    before = site.model().manifest.id
    shutil.rmtree(home / "spam")
    if emptied:
        (home / "spam").mkdir()
    result = site("retrain")
    assert result.status == 2
    assert "not promoted" in result.err and str(home / "spam") in result.err
    assert site.model().manifest.id == before


def test_a_source_that_was_always_empty_does_not_stop_promotion(baleen, tmp_path):
    (tmp_path / "Junk").touch()
    state = ["--state-dir", tmp_path / "state"]
    baleen("train", *samples.write_sources(tmp_path, 100, 40), "--spam", tmp_path / "Junk", *state)
    samples.write_folder(tmp_path / "ham", map(samples.ham, range(100, 120)))
    assert "Promoted" in baleen("retrain", *state).out


def test_nothing_new_promotes_nothing_and_another_model_in_the_settings_is_named(site, home):
    (home / "baleen.toml").write_text('model = "other.model"')
    before = site.model().manifest.id
    said = site("retrain", "--config", home / "baleen.toml").out
    assert "nothing new to learn" in said and "other.model instead" in said
    assert site.model().manifest.id == before


def test_a_pinned_model_stays(site, home):
    samples.write_folder(home / "ham", map(samples.ham, range(300, 340)))
    site("models", "pin")
    assert "pinned" in site("retrain").out
    assert site.model().manifest.ham == 300


def test_a_search_may_keep_a_keyword_that_the_old_mask_lacked(baleen, tmp_path):
    state = ["--state-dir", tmp_path / "state"]
    sources = samples.write_sources(tmp_path, 60, 60)
    baleen("train", *sources, "--groups", "keywords", "--optimizer", "none", *state)
    games = (
        samples.written(["game", *samples.PITCH], n, domain="a.example") for n in range(60, 120)
    )
    samples.write_folder(tmp_path / "spam", games)
    assert "Promoted" in baleen("retrain", "--search", *state).out
    assert "keyword:game" in Model.load(tmp_path / "state/current.model").manifest.columns


def test_the_mask_is_chosen_again_once_the_mail_has_doubled(baleen, tmp_path):
    state = ["--state-dir", tmp_path / "state"]
    baleen("train", *samples.write_sources(tmp_path, 60, 30), *state)
    searched = []
    for start in (100, 200):
        samples.write_folder(tmp_path / "ham", map(samples.ham, range(start, start + 100)))
        searched.append("Searching" in baleen("retrain", *state).err)
    assert searched == [False, True]


def test_train_learns_the_stored_reports_too(site, home):
    campaign = [samples.written(CRYPTO, n, domain="example.com") for n in range(400, 520)]
    report(site, "--spam", campaign[:20], home / "missed")
    said = site("train", "--ham", home / "ham", "--spam", home / "spam")
    assert "500 messages and 20 reports" in said.err
    assert flagged(site.model(), campaign[20:]) >= 90
    assert "nothing new to learn" in site("retrain").out


def test_spam_that_reaches_an_inbox_unscanned_is_not_taken_for_wanted_mail(site, home):
    samples.write_folder(home / "ham", map(samples.spam, range(1000, 1300)))
    samples.write_folder(home / "spam", map(samples.spam, range(2000, 2010)))
    assert "from 330 ham" in site("retrain").out
    assert site.model().manifest.ham <= 330 and flagged(site.model(), map(samples.spam, NEW)) >= 85


@pytest.mark.parametrize("unreported", ["missed", "any"])
def test_a_small_site_with_careless_users_keeps_its_catch(baleen, corpora, tmp_path, unreported):
    stream = list_index(corpora / "spamassassin/index")
    half, state = len(stream) // 2, ["--state-dir", tmp_path / "state"]

    def mail(entries, label):
        return [path.read_bytes() for path, spam in entries if spam == label]

    inbox = samples.write_folder(tmp_path / "inbox", mail(stream[half - 1000 : half], False))
    junk = samples.write_folder(tmp_path / "junk", mail(stream[half - 1000 : half], True))
    baleen("train", "--ham", inbox, "--spam", junk, *state)
    before = Model.load(tmp_path / "state/current.model")
    spam, ham = mail(stream[half:], True), mail(stream[half:], False)[-500:]
    missed = [raw for raw in spam[:250] if not flagged(before, [raw])]
    reported = 2 * len(missed) // 3
    for user in range(5):
        folder = samples.write_folder(tmp_path / str(user), missed[user:reported:5])
        baleen("report", "--spam", "--whole", "--reporter", f"user{user}", folder, *state)
    samples.write_folder(inbox, missed[reported:] if unreported == "missed" else spam[230:250])
    assert "Compared fairly" in baleen("retrain", *state).out
    after = Model.load(tmp_path / "state/current.model")
    assert flagged(after, spam[250:]) >= 0.9 * flagged(before, spam[250:])
    assert flagged(after, ham) <= flagged(before, ham) + 1


def test_replay_learns_a_new_campaign_only_from_reports(baleen, tmp_path):
    lines = []
    for number in range(600):
        raw = samples.spam(number) if number % 2 else samples.ham(number)
        if number > 300 and number % 4 == 1:
            raw = samples.written(CRYPTO, number, domain="example.com")
        (tmp_path / str(number)).write_bytes(raw)
        lines.append(f"{'spam' if number % 2 else 'ham'} {number}\n")
    (tmp_path / "index").write_text("".join(lines))

    def misses(*options):
        replay = ["evaluate", "--replay", "--retrains", 3, "--json", "--index", tmp_path / "index"]
        counts = json.loads(baleen(*replay, "--delay", 5, *options).out)
        assert counts["true_false_positives"] == {"count": 0, "total": 150}
        return counts["misses"]["count"], counts["frozen_misses"]["count"]

    with_reports, frozen = misses("--report", tmp_path / "replay.html")
    assert with_reports < 0.6 * frozen
    assert misses("--reported", 0)[0] >= frozen
    assert "<svg" in (tmp_path / "replay.html").read_text()
