"""Which examples are learned, and how much each label weighs."""

from dataclasses import replace

import pytest

from baleen_trainer.features.examples import fingerprint
from baleen_trainer.features.extraction import Plan
from baleen_trainer.features.gathering import gather
from baleen_trainer.learning.labels import choose
from baleen_trainer.tuning import REPORTS_EACH
from tests import samples
from tests.samples import DAY
from tests.training.mail import mail

NOW = 100 * DAY


def examples(messages, spam, times=None, reporter=None):
    found = gather(mail(messages, spam, times), Plan(()))
    return [replace(example, reporter=reporter) for example in found]


def filed_by_baleen(raw, score, reason="score"):
    status = f"{'Yes' if score >= 5 else 'No'}, score={score} required=5.0 reason={reason}"
    return f"X-Baleen-Id: 1\nX-Spam-Status: {status}\n".encode() + raw


def test_mail_is_ordered_by_arrival_and_each_message_counts_once():
    copies = [samples.ham(1), samples.ham(2), b"Delivered-To: b@example.test\n" + samples.ham(1)]
    chosen = choose(examples(copies, False, [20, 10, 21]), [], NOW)
    assert [example.arrival for example in chosen] == [10, 20]


def test_ham_wins_when_folders_disagree():
    both = examples([samples.ham(1)], True) + examples([samples.ham(1)], False)
    assert [e.spam for order in (both, both[::-1]) for e in choose(order, [], NOW)] == [False] * 2


@pytest.mark.parametrize(("score", "days", "weight"), [(12, 8, 1), (12, 6, 0), (5, 30, 0.4)])
def test_our_own_verdict_is_a_weak_label(score, days, weight):
    junk = examples([filed_by_baleen(samples.spam(1), score)], True, [NOW - days * DAY])
    assert [e.weight for e in choose(junk, [], NOW)] == pytest.approx([weight], abs=0.1)


@pytest.mark.parametrize(
    ("score", "reason", "weight"), [(-5, "score", 1), (3, "score", 0), (4.9, "rescued", 1)]
)
def test_so_is_our_own_pass(score, reason, weight):
    inbox = examples([filed_by_baleen(samples.spam(1), score, reason)], False)
    assert [e.weight for e in choose(inbox, [], NOW)] == pytest.approx([weight], abs=0.1)


@pytest.mark.parametrize("reason", ["reported", "blocked-sender"])
def test_what_a_rule_or_one_users_report_junked_is_not_learned_as_spam(reason):
    assert not choose(examples([filed_by_baleen(samples.ham(1), 100, reason)], True), [], NOW)


@pytest.mark.parametrize(("unreported", "doubted"), [(60, True), (0, False)])
def test_passed_mail_is_believed_where_users_report_their_misses(unreported, doubted):
    missed = [filed_by_baleen(samples.spam(n), 4.5) for n in range(40 + unreported)]
    inbox = examples([filed_by_baleen(samples.ham(1), 1.5), *missed], False)
    reports = [replace(e, spam=True, reporter=str(n)) for n, e in enumerate(inbox[1:41])]
    assert (choose(inbox, reports, NOW)[0].weight == 0) == doubted


def test_flagged_mail_left_in_inboxes_is_capped():
    inbox = examples([filed_by_baleen(samples.spam(n), 12) for n in range(100)], False)
    chosen = choose(inbox, [], NOW)
    assert len(chosen) == REPORTS_EACH


def test_another_filters_verdict_is_not_ours():
    junk = examples([b"X-Spam-Status: Yes, score=6\n" + samples.spam(1)], True, [NOW])
    assert [(e.unconfirmed, e.weight) for e in choose(junk, [], NOW)] == [(False, 1)]


@pytest.mark.parametrize("spam", [False, True])
def test_a_report_overrides_the_folder(spam):
    raw = filed_by_baleen(samples.spam(1), 6)
    (chosen,) = choose(examples([raw], not spam, [NOW]), examples([raw], spam, [NOW], "ann"), NOW)
    assert (chosen.spam, chosen.weight) == (spam, 1)


@pytest.mark.parametrize("spam", [False, True])
def test_one_reporter_is_capped_even_through_the_folders(spam):
    moved = [samples.ham(n) for n in range(200)]
    others = examples([samples.ham(999)], spam, reporter="bob")
    chosen = choose(examples(moved, spam), others + examples(moved, spam, reporter="ann"), NOW)
    assert len(chosen) == REPORTS_EACH + 1


def test_a_sites_only_user_is_not_capped():
    reports = examples(map(samples.spam, range(100)), True, reporter="ann")
    filed = examples(map(samples.spam, range(200, 400)), True)
    assert len(choose(filed, [replace(e, for_everyone=True) for e in reports], NOW)) == 300


def test_the_fingerprint_changes_only_with_what_there_is_to_learn():
    junk = examples([filed_by_baleen(samples.spam(n), 12) for n in (1, 2)], True, [NOW, NOW])
    now = fingerprint(junk, [], NOW)
    assert now == fingerprint([*junk[::-1], *junk], [], NOW + DAY)
    assert now not in (fingerprint(junk, [], NOW + 8 * DAY), fingerprint(junk, junk[:1], NOW))


@pytest.mark.parametrize(
    ("reporters", "for_everyone", "kept", "learned"),
    [("a", False, 5, 0), ("ab", False, 5, 10), ("a", True, 5, 10), ("a", False, 0, 10)],
)
def test_one_users_dislike_of_mail_that_others_keep_is_not_learned(
    reporters, for_everyone, kept, learned
):
    feed = [
        samples.message("News", f"item {n}", sender="a@feed.example", number=n) for n in range(15)
    ]
    reports = [
        replace(example, reporter=reporters[n % len(reporters)], for_everyone=for_everyone)
        for n, example in enumerate(examples(feed[5:], True))
    ]
    assert sum(e.spam for e in choose(examples(feed[:kept], False), reports, NOW)) == learned


def test_the_rest_of_a_rescued_senders_junk_is_not_learned_as_spam():
    bills = [filed_by_baleen(samples.message("Bill", f"no {n}", number=n), 20) for n in range(4)]
    junk, rescue = examples(bills[1:], True, [1, 2, 3]), examples(bills[:1], False, reporter="ann")
    assert [sum(e.spam for e in choose(junk, said, NOW)) for said in ([], rescue)] == [3, 0]


def test_passed_mail_that_one_users_own_rule_files_in_junk_is_capped():
    junk = examples([filed_by_baleen(samples.ham(n), 0) for n in range(100)], True)
    assert len(choose(junk, [], NOW)) <= REPORTS_EACH
