"""Labels that training doubts: a ham folder that holds spam, and a mark that gives a class away."""

import re
import shlex

import pytest

from baleen_core.model.model import Model
from baleen_core.settings import Settings
from baleen_trainer.folds import evenly
from baleen_trainer.site.access import open_site
from bench import streams
from tests import samples
from tests.sources.stores import put, wrapped

NEWS = "newsletter issue editor article readers column subscribe digest".split() + samples.PITCH[:9]
QUICK = ["--optimizer", "none"]


def fill(store, folders):
    for name, raws in folders.items():
        for number, raw in enumerate(raws):
            put(store / name / f"cur/{samples.START + number}.M1.host:2,S", raw)
    return store


@pytest.fixture
def train(baleen, tmp_path):
    return lambda *options: baleen("train", *options, "--out", tmp_path / "m")


def site(store, folders):
    usual = {
        "ann": [*map(samples.ham, range(100)), *map(samples.spam, range(900, 925))],
        "ann/.Junk": map(samples.spam, range(60)),
        "ann/.News": [samples.written(NEWS, n, domain="example.com") for n in range(40)],
    }
    return fill(store, usual | folders)


@pytest.mark.parametrize("option", ["--mailboxes", "--ham"])
def test_a_ham_folder_of_spam_stops_the_run_and_both_mends_work(train, tmp_path, option):
    store = site(tmp_path / "store", {"ann/.My rubbish": map(samples.spam, range(100, 140))})
    options = [option, store, *(["--spam", store / "ann/.Junk"] if option == "--ham" else [])]
    stopped = train(*options)
    assert (stopped.status, (tmp_path / "m").exists()) == (2, False)
    mends = [shlex.split(mend) for mend in re.findall("`(--.*?)`", stopped.err)]
    assert mends == [[name, f"{store}/ann/.My rubbish"] for name in ("--spam", "--ham")]
    assert "from 165 ham and 100 spam" in train(*options, *QUICK, *mends[0]).out
    assert "from 205 ham and 60 spam" in train(*options, *QUICK, *mends[1]).out


def test_small_folders_of_one_name_count_together(train, tmp_path):
    folders = {f"user{n}/.Rubbish": map(samples.spam, range(n, n + 8)) for n in (100, 200, 300)}
    stopped = train("--mailboxes", site(tmp_path / "store", folders))
    assert stopped.status == 2 and all(name in stopped.err.splitlines()[-1] for name in folders)


def test_a_store_with_no_known_junk_names_its_folders(train, tmp_path):
    folders = {"ann": map(samples.ham, range(30)), "ann/.Rubbish": map(samples.spam, range(30))}
    said = train("--mailboxes", fill(tmp_path / "store", folders)).out
    assert "60 ham and 0 spam" in said and "(.Rubbish, ann), add it with --spam" in said


@pytest.mark.parametrize("stream", ["spamassassin", "lists"])
def test_a_small_site_of_real_mail(train, tmp_path, corpora, stream):
    mail = evenly(streams.load(stream).samples, 1000)
    ham, spam = ([s.path.read_bytes() for s in mail if s.spam is label] for label in (False, True))
    news = [path.read_bytes() for path in sorted((corpora / "newsletters/ham").iterdir())[::8]]
    folders = {"ann": ham[::3] + spam[0::8], "ann/.Junk": spam[1::4], "ann/.News": news}
    result = train("--mailboxes", fill(tmp_path / "store", folders))
    assert result.status == 0 and "mark separates" not in result.out
    stopped = train("--mailboxes", fill(tmp_path / "store", {"ann/.Rubbish": spam[2::8]}))
    assert stopped.status == 2 and f"baleen: {tmp_path}/store/ann/.Rubbish would" in stopped.err


def test_retraining_remembers_special_use_and_stops_at_new_junk(baleen, tmp_path, monkeypatch):
    store = site(tmp_path / "store", {"ann/.Rubbish": map(samples.spam, range(100, 140))})
    state = ["--state-dir", tmp_path / "state"]
    with monkeypatch.context() as patch:
        for module in ("commands.train", "sources.sources"):
            patch.setattr(f"baleen_trainer.{module}.ask_dovecot", lambda: (("Rubbish", "Junk"),))
        assert baleen("train", "--mailboxes", store, *QUICK, *state).status == 0
    assert "spam     Rubbish: 40" in baleen("retrain", *state).err
    fill(store, {"ann/.Dross": map(samples.spam, range(200, 240))})
    stopped = baleen("retrain", *state)
    assert stopped.status == 2 and ".Dross would be learned as ham" in stopped.err


@pytest.mark.parametrize("options", [[], ["--whole"]])
def test_a_reported_wrapper_gives_its_original(baleen, tmp_path, options):
    junk = put(tmp_path / "1", wrapped(samples.spam(1), "text/plain; x-spam-type=original"))
    assert baleen("report", "--spam", junk, *options, "--state-dir", tmp_path / "s").status == 0
    with open_site(tmp_path / "s", Settings().ledger) as opened:
        assert [report.raw for report in opened.reported_mail()] == [samples.spam(1)]


def from_anywhere(words, other, count):
    return [samples.written(words, n, domain="example.org", other=other) for n in range(count)]


HAM = from_anywhere(samples.WORK, samples.PITCH, 60)
SPAM = from_anywhere(samples.PITCH, samples.WORK, 60)


def sources(folder, ham, spam):
    ham, spam = samples.write_folder(folder / "h", ham), samples.write_folder(folder / "s", spam)
    return ["--ham", ham, "--spam", spam]


@pytest.mark.parametrize(
    ("old", "new", "spam", "named"),
    [
        (b"Subject: ", b"Subject: [Werbung] ", True, '"[Werbung]" in the subject'),
        (b"\n\n", b"\n\nHeld by Gatekeeper\n", True, '"Held by Gatekeeper" in the text'),
        (b"To: ", b"X-Mailer: Exporter\nTo: ", False, '"X-Mailer:" in the header'),
    ],
)
def test_a_mark_that_separates_the_classes_is_named(train, tmp_path, old, new, spam, named):
    marked = [raw.replace(old, new, 1) for raw in (SPAM if spam else HAM)]
    options = sources(tmp_path, *((HAM, marked) if spam else (marked, SPAM)))
    result = train(*options, *QUICK, "--groups", "spambase")
    share = f"is in 100% of the {'spam' if spam else 'ham'} and in 0%"
    assert f"one mark separates the classes. {named} {share}" in " ".join(result.out.split())


def test_wrapped_junk_gives_the_model_of_the_originals(train, tmp_path):
    ids = []
    junk = [wrapped(raw, headers=re.search("Date: .*\n", raw.decode())[0]) for raw in SPAM]
    for name, spam in (("plain", SPAM), ("wrapped", junk)):
        assert "mark separates" not in train(*sources(tmp_path / name, HAM, spam)).out
        ids.append(Model.load(tmp_path / "m").manifest.id)
    assert ids[0] == ids[1]
