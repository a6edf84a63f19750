"""Where a report ends: at other companies, at a sender's other mail, and at a later act."""

from types import SimpleNamespace

import pytest

from baleen_core.memory import effects, entries, reports
from baleen_core.memory.reporting import parse_report
from baleen_core.memory.votes import ADMINISTRATOR
from baleen_core.sender.facts import Check, Facts
from tests.memory.test_rules import ANN, BOB, CAT, DAY, ELSEWHERE, HERE, LEAVING, Site, mail, prose


@pytest.fixture
def site():
    return Site()


def reset(name, user=ANN):
    return mail(f"{name} <hi@{name}.example>", f"{prose(1)} at {name}", proven=True, to=[user])


def test_the_administrators_report_of_a_stock_template_spares_other_companies(site):
    site.report(reset("birch"), "root")
    assert site.recall(reset("birch", CAT)).ruling == "campaign"
    assert site.recall(reset("cedar", CAT)).report_points > 0
    copy = {"text": f"{prose(1)} at birch", "proven": True, "to": [CAT]}
    assert site.ruling(sender="service@paypal.com", **copy) == ""
    assert site.ruling(sender="x@rotating.example", **copy) == "campaign"
    site.report(reset("cedar", BOB), BOB)
    assert site.recall(reset("cedar", CAT)).ruling == ""


@pytest.mark.parametrize(
    ("sender", "ruling"), [("sales@shop.example", "campaign"), ("service@paypal.com", "")]
)
def test_the_administrators_report_of_the_last_release_outlasts_passed_days(site, sender, ruling):
    message = mail(sender, proven=True)
    votes = entries.Entry(0, ADMINISTRATOR, DAY - 9)
    site.store[entries.sender_key(site.traits(message), b"reports")] = votes
    site.keep(message)
    assert site.recall(message).ruling == ruling


@pytest.mark.parametrize(("reported", "receipts"), [(2, ""), (1, "reported")])
def test_a_scam_that_offers_to_unsubscribe_spares_a_services_usual_text(site, reported, receipts):
    sender = {"sender": "PayPal <noreply@paypal.com>", "proven": True, "fields": LEAVING}
    site.keep(mail(**sender, text=prose(1)))
    site.report(mail(**sender, text=prose(reported)), ANN)
    assert site.ruling(**sender, text=f"{prose(1)} ref 17") == receipts
    assert [site.ruling(**sender, text=prose(n)) for n in (2, 3)] == ["reported"] * 2


def post(number):
    raw = mail(f"{number}@poster.example", fields="List-Id: <talk.lists.example>\n")[0]
    return raw, Facts(HERE, recipients=(ANN,), checks=(Check("dkim", "lists.example", "pass"),))


@pytest.mark.parametrize(
    ("days", "kept_between", "ruling"), [(3, 0, "reported"), (3, 3, ""), (30, 0, "")]
)
def test_reported_posts_do_not_make_a_user_a_member(site, days, kept_between, ruling):
    for number in range(days):
        site.scan(post(number), day=DAY - days + number)
    for number in range(8):
        site.report(post(number), ANN)
        for other in range(kept_between):
            site.scan(post(100 + other))
    assert site.recall(post(99)).ruling == ruling


@pytest.mark.parametrize(
    ("field", "subject", "ruling"),
    [
        ("List-Unsubscribe", "Lunch on Friday?", ""),
        ("List-Unsubscribe", "7f3a", "reported"),
        ("List-Unsubscribe", "", "reported"),
        ("List-Unsubscribe", "Unsubscribe", "reported"),
        ("List-Post", "Lunch on Friday?", "reported"),
    ],
)
def test_a_letter_undoes_the_report_of_a_mail_merge(site, field, subject, ruling):
    merge = mail(proven=True, fields=f"{field}: <mailto:sales@shop.example>\n")
    site.report(merge, ANN)
    site.write(f"From: {ANN}\nSubject: {subject}\n", ["sales@shop.example"])
    assert site.recall(merge).ruling == ruling


def test_a_rescue_does_not_renew_other_peoples_reports_of_a_sender(site):
    for user in ("ann", "bob", "dan", "eve"):
        site.report(mail(proven=True, to=[f"{user}@example.test"]), user)
    for days, user, points in ((50, "fay", 1), (9, "gus", 0.1), (30, "hal", 0)):
        site.tick(days=days)
        rescued = mail(proven=True, to=[f"{user}@example.test"])
        site.report(rescued, user, spam=False)
        assert site.recall(rescued).ruling == "rescued"
        assert site.evidence(text=prose(9), proven=True, to=[CAT]) == points


def test_a_later_report_does_not_bring_back_what_was_forgotten(site):
    for name, user in (("birch", ANN), ("aspen", BOB)):
        site.report(reset(name, user), user)
    cedar = reset("cedar", CAT)
    assert site.recall(cedar).report_points
    site.store[reports.forgotten_keys(site.traits(cedar).owner, b"")[0]] = entries.Entry(1, 0, DAY)
    site.report(mail("hi@cedar.example", prose(2), ELSEWHERE, "fail"), ANN)
    assert site.recall(cedar).report_points == 0
    offer = mail("offers@cedar.example", prose(3), proven=True)
    site.keep(offer)
    site.report(offer, ANN)
    assert (site.recall(offer).ruling, site.recall(cedar).report_points) == ("reported", 0)


@pytest.mark.parametrize("client", [HERE, ELSEWHERE])
def test_a_report_of_proven_mail_ends_the_rescue_of_unproven_mail(site, client):
    unproven = mail(proven="none", client=client)
    site.report(unproven, ANN, spam=False)
    site.report(mail(text=prose(1), proven=True), ANN)
    assert site.recall(unproven).ruling == ""
    site.report(unproven, ANN, spam=False)
    assert site.recall(unproven).ruling == site.ruling(proven=True) == "rescued"


def test_the_only_users_rescue_undoes_the_report_at_another_address(site):
    site.report(mail(proven=True), ANN, role="only user")
    site.report(mail(proven=True, to=[BOB]), "root", spam=False)
    assert site.ruling(proven=True) == "reported"
    site.report(mail(proven=True, to=[BOB]), ANN, spam=False, role="only user")
    assert site.ruling(proven=True) == "rescued"
    site.report(mail(proven=True), ANN, role="only user")
    assert site.ruling(proven=True) == "reported"


def test_the_list_has_the_reporters_own_points_on_other_companies_copies(site):
    site.report(reset("birch"), ANN)
    record = SimpleNamespace(content=parse_report(*reset("birch"), ANN, spam=True), time=site.now)
    found = effects.in_force(site.store, [record], 400, DAY)
    copy = {"sender": "x@other.example", "text": f"{prose(1)} at birch", "proven": True}
    listed = [(e.action, e.user, e.points) for e in found if e.scope == "others"]
    assert listed == [("points", ANN, site.evidence(**copy))]


def test_the_only_users_report_of_unproven_mail_leaves_the_proven_sender_rescued(site):
    site.report(mail(proven=True), ANN, role="only user")
    site.report(mail(proven=True, to=[BOB]), ANN, spam=False, role="only user")
    site.report(mail(proven="none", client=ELSEWHERE, to=[CAT]), ANN, role="only user")
    assert site.ruling(proven=True) == "rescued"


def test_a_user_who_insists_stops_a_services_usual_text_too(site):
    sender = {"sender": "noreply@paypal.com", "proven": True, "fields": LEAVING}
    site.keep(mail(**sender, text=prose(1)))
    for number in (2, 3, 4):
        site.report(mail(**sender, text=prose(number)), ANN)
    assert site.ruling(**sender, text=prose(1)) == "reported"
