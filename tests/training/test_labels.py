"""Which examples are learned, and which are trusted."""

from dataclasses import replace

import pytest

from baleen_trainer.features.examples import DAY, REPORTS_EACH, TRUSTED_RESCUES_EACH, choose
from baleen_trainer.features.extraction import Plan
from baleen_trainer.features.gathering import gather
from tests import samples
from tests.training.mail import mail

NOW = 100 * DAY


def examples(messages, spam, times=None, reporter=None):
    found = gather(mail(messages, spam, times), Plan(()))
    return [replace(example, reporter=reporter) for example in found]


def filed_by_baleen(raw, score):
    return f"X-Baleen-Id: 1\nX-Spam-Status: Yes, score={score} required=5.0\n".encode() + raw


def test_mail_is_ordered_by_arrival_and_each_message_counts_once():
    copies = [samples.ham(1), samples.ham(2), b"Delivered-To: b@example.test\n" + samples.ham(1)]
    chosen = choose(examples(copies, False, [20, 10, 21]), [], NOW)
    assert [example.arrival for example in chosen] == [10, 20]


def test_ham_wins_when_folders_disagree():
    both = examples([samples.ham(1)], True) + examples([samples.ham(1)], False)
    assert [e.spam for order in (both, both[::-1]) for e in choose(order, [], NOW)] == [False] * 2


@pytest.mark.parametrize(
    ("score", "days", "learned"), [(12, 8, True), (12, 6, False), (6, 30, False)]
)
def test_our_own_verdict_is_a_weak_label(score, days, learned):
    junk = examples([filed_by_baleen(samples.spam(1), score)], True, [NOW - days * DAY])
    assert [example.trusted for example in choose(junk, [], NOW)] == [False] * learned


@pytest.mark.parametrize(("score", "learned"), [(-3, True), (3, False)])
def test_so_is_our_own_pass(score, learned):
    raw = filed_by_baleen(samples.spam(1), score).replace(b"Yes", b"No", 1)
    assert [e.presumed for e in choose(examples([raw], False), [], NOW)] == [True] * learned


def test_flagged_mail_left_in_inboxes_is_capped():
    inbox = examples([filed_by_baleen(samples.spam(n), 12) for n in range(100)], False)
    chosen = choose(inbox, [], NOW)
    assert (len(chosen), sum(e.trusted for e in chosen)) == (REPORTS_EACH, TRUSTED_RESCUES_EACH)


def test_another_filters_verdict_is_not_ours():
    junk = examples([b"X-Spam-Status: Yes, score=6\n" + samples.spam(1)], True, [NOW])
    assert [example.trusted for example in choose(junk, [], NOW)] == [True]


@pytest.mark.parametrize("spam", [False, True])
def test_a_report_overrides_the_folder(spam):
    raw = filed_by_baleen(samples.spam(1), 6)
    (chosen,) = choose(examples([raw], not spam, [NOW]), examples([raw], spam, [NOW], "ann"), NOW)
    assert (chosen.spam, chosen.trusted) == (spam, not spam)


@pytest.mark.parametrize("spam", [False, True])
def test_one_reporter_is_capped_even_through_the_folders(spam):
    moved = [samples.ham(n) for n in range(200)]
    others = examples([samples.ham(999)], spam, reporter="bob")
    chosen = choose(examples(moved, spam), others + examples(moved, spam, reporter="ann"), NOW)
    assert len(chosen) == REPORTS_EACH + 1
    assert sum(e.trusted for e in chosen) == (0 if spam else TRUSTED_RESCUES_EACH + 1)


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
