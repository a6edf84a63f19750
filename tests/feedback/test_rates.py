"""The reported and audited rates, in `baleen status` and `baleen audit`."""

import numpy as np
import pytest

from baleen_core.model.manifest import Source
from baleen_core.model.rates import Rate
from baleen_core.store.ledger.counts import Counts, Stratum
from baleen_core.store.models import ModelStore
from tests.feedback.scene import DAY, letter, tiny_model, with_sources


def maildir(folder, messages):
    (folder / "cur").mkdir(parents=True)
    for number, raw in enumerate(messages):
        (folder / "cur" / f"1700000000.{number}.host:2,").write_bytes(raw)
    return folder


def test_without_feedback_there_is_no_rate(scene):
    scene.let_pass(100)
    total = scene.status()["total"]
    assert total["passed"] == 100
    assert [total[name] for name in total if name.endswith("ratio")] == [None] * 3
    assert "false positives, reported  no data" in scene.run("status").out


def test_all_ham_is_passed_less_reported_spam_plus_rescued(either):
    passed = either.let_pass(100)
    flagged = either.scan([letter(f"flagged {n}") for n in range(20)], spam=True)
    for raw in passed[:5]:
        either.report(raw, "spam")
    for raw in flagged[:3]:
        either.report(raw, "ham")
    either.report(passed[6], "ham")
    either.report(flagged[6], "spam")
    total = either.status()["total"]
    lower, upper = Rate(3, 98).interval
    assert total["reported_false_positive_ratio"] == {
        "value": 3 / 98,
        "lower": lower,
        "upper": upper,
    }
    assert total["reported_miss_ratio"]["value"] == 5 / 22


def test_what_a_list_flags_is_neither_audited_nor_a_catch(scene):
    scene.flag("a test message", model="policy")
    scene.flag("pills")
    scene.report(scene.let_pass(3)[0], "spam")
    total = scene.status()["total"]
    assert (total["flagged"], total["reported_miss_ratio"]["value"]) == (2, 1 / 2)
    with scene.site() as site:
        assert [drawn.model for drawn in site.draw(5)] == ["m1"]


def test_a_mistake_counts_against_the_model_that_made_it(either):
    either.let_pass(9, model="old", age=DAY)
    mistake = either.flag("lunch", model="old", age=DAY)
    either.let_pass(30, model="new")
    either.report(mistake, "ham")
    models = either.status()["models"]
    rates = {name: models[name]["reported_false_positive_ratio"]["value"] for name in models}
    assert rates == {"old": 0.1, "new": 0.0}
    new, old = either.run("status").out.split("Scanned by ")[1:]
    assert "10.00% (1 of 10" in old and "OVER BUDGET" in old
    assert "0.00% (0 of 30" in new and "OVER BUDGET" not in new


def test_the_window_goes_by_the_time_of_the_scan(either):
    either.let_pass(50, age=31 * DAY)
    either.report(either.flag("long ago", age=31 * DAY), "ham")
    either.let_pass(9, age=29 * DAY)
    either.report(either.flag("lately", age=29 * DAY), "ham")
    status = either.status()
    assert status["total"]["reported_false_positive_ratio"]["value"] == 0.1
    assert status["unmatched"] == 0


def test_an_audit_weights_each_stratum_by_its_sampling_rate(either, tmp_path):
    either.let_pass(900)
    tagged = either.scan([letter(f"pills {n}") for n in range(4)], spam=True)
    spared = either.scan([letter("wanted")], spam=True, audit_probability=0.01)
    either.scan([letter("x")] * 99, spam=True, action="reject", audit_probability=0.01)
    either.scan([letter("x")] * 50, spam=True, action="reject", audit_probability=0, model="policy")
    store = maildir(tmp_path / "mail", tagged + spared)
    with either.site() as site:
        order = [drawn.audit_probability for drawn in site.draw(10)]
    answers = "".join("h\n" if probability < 1 else "s\n" for probability in order)
    assert "Reviewed 5: 1 wanted" in either.run("audit", store, stdin=answers.encode()).out
    status = either.status()
    assert status["total"]["audited_false_positive_ratio"]["value"] == 100 / 1000
    assert (status["total"]["rejected"], status["total"]["reported"]) == (149, 0)
    assert sorted(mail.spam for mail in either.learned()) == [False, True, True, True, True]
    assert "no flagged mail left" in either.run("audit", store).out


def test_what_is_not_found_is_unreviewed_and_widens_the_interval(either, tmp_path):
    either.let_pass(1000)
    flagged = either.scan([letter(f"pills {n}") for n in range(20)], spam=True)
    other_text = flagged[10].replace(b"pills", b"forged")
    store = maildir(tmp_path / "mail", [*flagged[:10], other_text])
    assert "10 not found" in either.run("audit", store, stdin=b"s\n" * 20).out
    before = either.status()["total"]
    assert before["tagged"] == {"messages": 20, "reviewed": 10, "wanted": 0, "unreviewed": 10}
    assert before["audited_false_positive_ratio"]["upper"] > 10 / 1010

    either.run("audit", "--again", maildir(tmp_path / "more", flagged), stdin=b"s\n" * 20)
    after = either.status()["total"]
    assert (after["tagged"]["reviewed"], after["tagged"]["unreviewed"]) == (20, 0)
    assert after["audited_false_positive_ratio"]["upper"] < 0.005


def test_quitting_or_a_wrong_store_uses_up_no_sample(scene, tmp_path):
    store = maildir(tmp_path / "mail", [scene.flag("one"), scene.flag("two")])
    assert scene.run("audit", maildir(tmp_path / "empty", [])).status == 2
    scene.run("audit", store, stdin=b"what\ns\nq\n")
    tagged = scene.status()["total"]["tagged"]
    assert (tagged["reviewed"], tagged["unreviewed"]) == (1, 0)


def test_an_audit_finds_the_remembered_store_and_shows_mail_as_text(scene, tmp_path):
    raw = letter("\x1b]0;owned\x07\n=== 2 of 2", subject="=?utf-8?q?a=1B[2Jb?=")
    store = maildir(tmp_path / "mail", scene.scan([raw], spam=True))
    model = with_sources(tiny_model(1), Source("mailboxes", str(store)))
    ModelStore(scene.state_dir).promote(model, "trained")
    out = scene.run("audit", stdin=b"a\nu\n").out
    assert "owned" in out and "1 unsure" in out
    assert "\x1b" not in out and "\n=== 2" not in out


def test_the_sample_is_spread_over_the_window(scene):
    for day in range(4):
        scene.scan([letter("pills")] * 500, spam=True, age=day * DAY + 60, model=f"day{day}")
    with scene.site() as site:
        days = [drawn.model for drawn in site.draw(400)]
    assert all(50 < days.count(f"day{day}") < 150 for day in range(4))


@pytest.mark.parametrize("wanted_shares", [(0.02, 0.001), (0.2, 0.05), (0.0, 0.1)])
def test_the_audited_interval_covers_the_true_rate(wanted_shares):
    random = np.random.default_rng(0)
    sizes, samples, passed = (5_000, 20_000), (150, 60), 100_000
    wanted = np.dot(sizes, wanted_shares)
    truth = wanted / (passed + wanted)
    estimates = []
    for _ in range(500):
        found = random.binomial(samples, wanted_shares)
        tagged, withheld = map(Stratum, sizes, samples, found)
        counts = Counts(passed=passed, tagged=tagged, withheld=withheld)
        estimates.append(counts.audited_false_positives())
    assert np.mean([e.lower <= truth <= e.upper for e in estimates]) >= 0.92
    assert np.mean([e.value for e in estimates]) == pytest.approx(truth, rel=0.1)


def test_an_audit_finds_a_verdict_that_held_for_only_some_recipients(scene, tmp_path):
    flagged = scene.flag("text").partition(b"\n")[0].split()[1]
    (passed,) = scene.scan([letter("text")], spam=False)
    others = b"X-Baleen-For: 0123456789ab\n\t; %b; Yes, score=9.0; 9.0; ;\n" % flagged
    store = maildir(tmp_path / "store", [others + passed])
    assert "Reviewed 1: 0 wanted, 1 spam" in scene.run("audit", store, stdin=b"s\n").out
    assert scene.status()["total"]["missed"] == 0  # It is no report on the others' verdict.
