"""What is remembered, and whose word holds for whom."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from baleen_core.columns.analysis import Analysis
from baleen_core.columns.groups.memory import COLUMNS, values
from baleen_core.days import DAY_SECONDS
from baleen_core.memory import entries, history, ladder, notes, reports
from baleen_core.memory.reporting import parse_report
from baleen_core.memory.traits import digest, person, traits_of
from baleen_core.message import header, parse
from baleen_core.model.score import add_up
from baleen_core.sender.domains import domain_of
from baleen_core.sender.facts import UNKNOWN, Check, Facts
from baleen_core.settings import Settings
from baleen_milter.scan.envelope import Envelope
from baleen_milter.scan.policy import WITHHOLDING, Findings, Policy, RejectSupport
from tests import samples

DAY = 20_000
HERE, ELSEWHERE = "203.0.113.4", "198.51.100.9"
LEAVING = "List-Unsubscribe: <https://shop.example/leave>\n"
ANN, BOB, CAT = (f"{name}@example.test" for name in ("ann", "bob", "cat"))


def prose(seed, count=80):
    return " ".join(random.Random(seed).choices(samples.WORK + samples.PITCH, k=count))


def mail(sender="sales@shop.example", text=None, client=HERE, proven=False, fields="", to=(ANN,)):
    """`proven` may also be the result of checking it. Without one, it was never checked."""
    result = "pass" if proven is True else proven
    checks = (Check("dkim", domain_of(sender), result),) if proven else ()
    raw = f"{fields}From: {sender}\nSubject: hello\n\n{text or prose(sender)}\n".encode()
    return raw, Facts(client, recipients=tuple(to), checks=checks)


class Site:
    def __init__(self):
        self.store = entries.Scratch()
        self.now = DAY * DAY_SECONDS

    def scan(self, message, score=0.0, day=DAY):
        users = [person(address)[1] for address in message[1].recipients]
        notes.Scanned(self.traits(message), score, (), users).apply(self.store, day)

    def report(self, message, reporter, spam=True, role=None):
        role = role or ("administrator" if reporter == "root" else "user")
        meaning = parse_report(*message, reporter, spam=spam, role=role)
        reports.note_report(self.store, meaning.traits, meaning.report, self.tick())

    def tick(self, days=0):
        self.now += 1 + days * DAY_SECONDS
        return self.now

    @property
    def day(self):
        return self.now // DAY_SECONDS

    def keep(self, message):
        """Let such mail have passed on each of the last few days."""
        for day in range(self.day - 5, self.day):
            self.scan(message, day=day)

    def write(self, fields, recipients):
        if note := notes.sent(header.split(fields.encode())[0], recipients, self.tick()):
            note.apply(self.store, self.day)

    def recall(self, message):
        people = list(map(person, message[1].recipients))
        return ladder.recall(self.store, self.traits(message), people, self.day)

    def ruling(self, **message):
        return self.recall(mail(**message)).ruling

    def evidence(self, **message):
        return self.recall(mail(**message)).report_points

    def points(self, **message):
        found = values(self.recall(mail(**message)))
        return sum(value * prior for value, (_, prior) in zip(found, COLUMNS.values(), strict=True))

    @staticmethod
    def traits(message):
        return traits_of(Analysis(parse(message[0]), message[1]))


@pytest.fixture
def site():
    return Site()


def test_trust_takes_days_and_a_forger_inherits_none(site):
    for _ in range(100):
        site.scan(mail(proven=True))
    assert site.points(proven=True) == 0
    for day in range(DAY - 9, DAY):
        site.scan(mail(proven=True), day=day)
    assert site.points(proven=True, client=ELSEWHERE) < -2
    assert site.points(client=ELSEWHERE) == site.points(client=HERE) == 0


def test_a_providers_name_covers_none_of_its_other_customers(site):
    for day in range(DAY - 9, DAY):
        site.scan(mail("ann@gmail.com", proven=True), day=day)
        site.scan(mail("news@shop.example", proven=True), day=day)
    assert site.points(sender="eve@gmail.com", proven=True) == 0
    assert site.points(sender="news@other.example", proven=True) == 0
    assert site.points(sender="bills@shop.example", proven=True) < 0


def test_a_rescue_holds_for_that_sender_and_user_until_a_spam_report(site):
    site.report(mail(), ANN, spam=False)
    assert site.ruling(text="another") == site.ruling(to=["ann+shop@example.test"]) == "rescued"
    assert site.ruling(to=[BOB]) == site.ruling(client=ELSEWHERE) == ""
    site.report(mail(text="something else"), ANN)
    assert site.ruling() == "reported"


def test_other_users_reports_add_points_and_the_administrators_junks(site):
    text = prose(1)
    copy = {"sender": "x@third.example", "text": f"Dear Cat, {text} ref 8841", "client": ELSEWHERE}
    for number in range(5):
        site.report(mail(f"{number}@first.example", text), ANN)
    assert (site.ruling(**copy), site.ruling(**copy, to=[ANN, CAT])) == ("reported", "")
    assert site.evidence(**copy, to=[CAT]) == 2
    site.report(mail("x@second.example", text, to=[BOB]), BOB)
    assert (site.ruling(**copy, to=[CAT]), site.evidence(**copy, to=[CAT])) == ("", 6)
    assert site.evidence(sender="x@third.example", text=prose(2), to=[CAT]) == 0
    site.report(mail(text=prose(3)), "root")
    site.tick(days=30)
    assert site.evidence(**copy, to=[CAT]) == 3
    site.tick(days=60)
    site.report(mail("x@fourth.example", text, to=["dan@example.test"]), "dan")
    assert site.evidence(**copy, to=[CAT]) == 2
    assert site.ruling(text="anything", to=[CAT]) == "campaign"


@pytest.mark.parametrize(
    "later", [{"text": "anything"}, {"sender": "x@other.example"}], ids=["sender", "text"]
)
def test_each_rescue_cancels_one_spam_report(site, later):
    text = prose(1)

    def points_after(user, spam):
        site.report(mail(text=text, to=[f"{user}@example.test"]), user, spam)
        return site.evidence(**{"text": text} | later, to=[CAT])

    assert [points_after(user, spam=True) for user in ("ann", "bob", "bob")] == [2, 6, 6]
    assert [points_after(user, spam=False) for user in ("dan", "eve")] == [2, 0]


def test_a_stranger_cannot_outgrow_a_report_by_going_on_sending(site):
    site.report(mail(proven=True), ANN)
    site.tick(days=10)
    site.keep(mail(proven=True, to=[BOB]))
    assert site.ruling(text=prose(1), proven=True) == "reported"


@pytest.mark.parametrize("standing", ["kept", "written to", "known to the world"])
def test_a_sender_with_standing_loses_only_copies_until_the_user_insists(site, standing):
    sender = {"sender": f"pat@{'paypal.com' if 'world' in standing else 'x.example'}"}
    sender["proven"] = True
    if standing == "kept":
        site.keep(mail(**sender))
    elif standing == "written to":
        site.write(f"From: {ANN}\n", [sender["sender"]])
    for number in (1, 1, 1, 2):
        site.report(mail(**sender, text=prose(number)), ANN)
    assert [site.ruling(**sender, text=prose(n)) for n in (1, 2, 9)] == ["reported"] * 2 + [""]
    site.report(mail(**sender, text=prose(3)), ANN)
    assert [site.ruling(**sender, text=prose(9), to=[user]) for user in (ANN, BOB)] == [
        "reported",
        "",
    ]
    site.write(f"From: {ANN}\n", [sender["sender"]])
    assert site.ruling(**sender, text=prose(1)) == ""
    site.report(mail(**sender, text=prose(4)), ANN)
    assert site.ruling(**sender, text=prose(9)) == ""


@pytest.mark.parametrize("between", ["months", "kept mail"])
def test_reports_that_lie_apart_are_no_insisting(site, between):
    site.keep(mail(proven=True))
    for number in range(4):
        site.report(mail(text=prose(number), proven=True), ANN)
        if between == "months":
            site.tick(days=90)
        else:
            site.keep(mail(proven=True))
    assert site.ruling(text=prose(9), proven=True) == ""


def test_one_report_stops_a_newsletter_and_not_its_senders_receipts(site):
    site.keep(mail(proven=True))
    site.report(mail(text=prose(1), proven=True, fields=LEAVING), ANN)
    site.write(f"From: {ANN}\nSubject: Please remove me\n", ["sales@shop.example"])
    issue = {"text": prose(2), "proven": True, "fields": LEAVING}
    assert [site.ruling(**issue, to=[user]) for user in (ANN, BOB)] == ["reported", ""]
    assert site.ruling(text=prose(3), proven=True) == ""


def test_a_slip_on_a_services_ordinary_notice_junks_no_other(site):
    receipt = {"sender": "service@paypal.com", "proven": True}
    site.keep(mail(**receipt, text=prose(1)))
    site.report(mail(**receipt, text=prose(1)), ANN)
    site.report(mail(**receipt, text=f"{prose(1)} {prose(2)}"), ANN)
    assert site.ruling(**receipt, text=prose(1)) == ""
    assert site.ruling(**receipt, text=f"{prose(1)} {prose(2)}") == "reported"


def test_acts_count_in_the_order_in_which_they_were_done(site):
    earlier = site.tick()
    site.write(f"From: {ANN}\n", ["sales@shop.example"])
    meaning = parse_report(*mail(), ANN, spam=True)
    reports.note_report(site.store, meaning.traits, meaning.report, earlier)
    assert site.ruling() == ""


def test_the_only_users_report_holds_for_each_address_and_spares_a_stock_template(site):
    def reset(name, **more):
        return mail(f"{name} <hi@{name}.example>", f"{prose(1)} at {name}", proven=True, **more)

    site.report(reset("birch"), ANN, role="only user")
    assert site.recall(reset("birch", to=[BOB])).ruling == "campaign"
    assert site.recall(reset("cedar")).ruling == ""
    site.write(f"From: {BOB}\n", ["hi@birch.example"])
    assert site.recall(reset("birch", to=[BOB])).ruling == ""


def test_a_forger_cannot_get_a_correspondent_or_a_list_junked(site):
    def post(number, result):
        fields = "List-Id: <talk.lists.example>\nList-Post: <mailto:talk@lists.example>\n"
        raw = mail(f"{number}@poster.example", fields=fields)[0]
        return raw, Facts(HERE, recipients=(ANN,), checks=(Check("dkim", "lists.example", result),))

    site.write(f"From: {ANN}\n", ["sales@shop.example"])
    for number in range(4):
        site.report(mail(text=prose(number), client=ELSEWHERE, proven="fail"), ANN)
        site.report(post(number, "fail"), ANN)
    assert site.ruling(text=prose(1), proven=True) == site.recall(post(9, "pass")).ruling == ""


@pytest.mark.parametrize("domains", ["a.example b.example c.example", "bbc.com cnn.com dell.com"])
def test_a_campaign_gains_nothing_by_looking_like_a_service(site, domains):
    def copy(domain, user):
        raw, facts = mail(f"noreply@{domain}", prose(1), proven=True, to=[user])
        return raw, replace(facts, policy="reject")

    *reported, last = map(copy, domains.split(), (ANN, BOB, CAT))
    assert site.traits(last).service
    for message in reported:
        site.report(message, message[1].recipients[0])
    assert site.recall(last).report_points == 6


def test_spam_that_has_become_a_services_template_can_still_be_stopped(site):
    def spam(number, user):
        fields = f"Message-ID: <{number}@paypal.com>\n"
        return mail("service@paypal.com", prose(1), proven=True, fields=fields, to=[user])

    site.keep(spam(0, ANN))
    for number in (1, 2, 3):
        site.report(spam(number, ANN), ANN)
    assert [site.recall(spam(4, user)).ruling for user in (ANN, BOB)] == ["reported", ""]
    site.report(spam(5, ANN), "root")
    assert site.recall(spam(6, BOB)).ruling == "campaign"


def test_reports_of_a_lists_spam_cost_its_members_no_post(site):
    def post(number, user):
        fields = "List-Id: <talk.lists.example>\n"
        raw = mail(f"{number}@poster.example", fields=fields)[0]
        return raw, Facts(
            HERE, recipients=(user,), checks=(Check("dkim", "lists.example", "pass"),)
        )

    site.keep(post(0, ANN))
    for number in (1, 2):
        for reporter, user in ((ANN, ANN), ("root", ANN), (BOB, BOB)):
            site.report(post(number, user), reporter)
    assert [site.recall(post(3, user)).ruling for user in (ANN, BOB, CAT)] == ["", "reported", ""]
    assert site.recall(post(0, BOB)).ruling == ""
    site.report(post(4, BOB), BOB, spam=False)
    assert site.recall(post(3, BOB)).ruling == ""


def test_notices_that_offer_to_unsubscribe_are_no_newsletter(site):
    notice = {"sender": "Code <notifications@code.example>", "proven": True, "fields": LEAVING}
    site.keep(mail(**notice))
    site.report(mail(**notice, text=prose(1)), ANN)
    assert [site.ruling(**notice, text=prose(number)) for number in (1, 2)] == ["reported", ""]


def test_a_label_of_the_last_release_junks_by_the_standing_of_today(site):
    def ruling(sender, **more):
        traits = site.traits(mail(sender, proven=True))
        for kind in (b"for " + person(ANN)[1], b"reports"):
            site.store[entries.sender_key(traits, kind)] = entries.Entry(0, 1, DAY)
        return site.ruling(sender=sender, proven=True, **more)

    assert ruling("sales@shop.example") == ruling("a@paypal.com", fields=LEAVING) == "reported"
    assert ruling("a@paypal.com") == ""
    site.write(f"From: {ANN}\n", ["sales@shop.example"])
    assert ruling("sales@shop.example") == ""


def test_two_careless_users_do_not_junk_an_established_sender_for_the_rest(site):
    for day in range(DAY - 5, DAY):
        site.scan(mail(proven=True), day=day)
    for user in (ANN, BOB):
        site.report(mail(proven=True, to=[user]), user)
    assert [site.ruling(proven=True, to=[user]) for user in (ANN, CAT)] == ["reported", ""]
    assert site.evidence(proven=True, to=[CAT]) < 2


@pytest.mark.parametrize(
    ("reporter", "to", "fields", "junked"),
    [
        ("ann", ["info@example.test"], "", {"info@example.test", ANN}),
        (ANN, [ANN, BOB], "", {ANN}),
        ("ann", ["info@example.test", BOB], "", {ANN}),
        (
            ANN,
            ["info@example.test", BOB],
            "X-Original-To: info@example.test\n",
            {"info@example.test", ANN},
        ),
        (ANN, ["info@example.test", BOB], f"Received: by mx\nDelivered-To: {BOB}\n", {ANN}),
    ],
)
def test_a_report_is_only_for_the_reporters_own_addresses(site, reporter, to, fields, junked):
    site.report(mail(to=to, fields=fields), reporter)
    assert {user for user in (ANN, BOB, "info@example.test") if site.ruling(to=[user])} == junked


def test_writing_from_ones_own_address_undoes_ones_report_for_an_alias(site):
    info = {"to": ["info@example.test"]}
    site.report(mail(**info), ANN)
    site.report(mail(to=[CAT]), CAT)
    site.write(f"From: {BOB}\n", ["sales@shop.example"])
    assert site.ruling(**info) == "reported"
    site.write(f"From: {ANN}\n", ["sales@shop.example"])
    assert (site.ruling(**info), site.ruling(to=[CAT])) == ("", "reported")
    site.report(mail(**info), BOB)
    assert site.ruling(**info) == "reported"


def test_a_report_that_a_letter_undid_weighs_no_more_for_its_reporter_than_for_others(site):
    site.report(mail(), ANN)
    site.write(f"From: {ANN}\n", ["sales@shop.example"])
    assert site.evidence() == site.evidence(to=[BOB]) == 2


def test_a_rescue_neither_renews_nor_erases_other_peoples_reports_of_a_text(site):
    def rescue(user):
        site.report(mail("x@third.example", prose(1), to=[f"{user}@example.test"]), user, False)

    copy = {"sender": "x@other.example", "text": prose(1)}
    for user in (ANN, BOB, "dan@example.test"):
        site.report(mail(text=prose(1), to=[user]), user)
    site.tick(days=50)
    rescue("eve")
    assert site.evidence(**copy, to=[CAT]) == 1
    site.tick(days=70)
    rescue("fay")
    assert (site.ruling(**copy), site.evidence(**copy, to=[CAT])) == ("reported", 0)


def test_one_reader_of_an_alias_cannot_undo_anothers_rescue(site):
    staff = {"to": ["staff@example.test"]}
    site.report(mail(**staff), BOB, spam=False)
    site.report(mail(**staff), ANN)
    assert (site.ruling(**staff), site.ruling()) == ("rescued", "reported")
    site.report(mail(**staff), BOB)
    assert site.ruling(**staff) == "reported"


def test_reported_phishing_spares_the_notice_that_it_copied(site):
    notice = {"text": f"{prose(1)} Your Northbank team", "proven": True}
    genuine = "Northbank <help@northbank.example>"
    for user in (ANN, BOB):
        site.report(mail("Northbank <help@evil.example>", **notice, to=[user]), user)
        site.report(mail(genuine, notice["text"], ELSEWHERE, "fail", to=[user]), user)
    assert site.evidence(sender="Northbank <help@worse.example>", **notice, to=[CAT]) == 6
    assert (site.ruling(sender=genuine, **notice), site.evidence(sender=genuine, **notice)) == (
        "",
        0,
    )
    site.report(mail("Northbank <offers@northbank.example>", **notice), ANN)
    assert site.ruling(sender=genuine, **notice) == "reported"


def test_a_copy_does_not_count_against_an_established_domain(site):
    for day in range(DAY - 5, DAY):
        site.scan(mail("ann@client.example", proven=True), day=day)
    site.report(mail(text=prose(1)), ANN)
    assert site.ruling(sender="bob@client.example", text=prose(1), proven=True) == ""
    assert site.ruling(sender="bob@client.example", text=prose(1), proven="fail") == "reported"


@pytest.mark.parametrize(
    ("user", "fields"), [("MAILER-DAEMON", ""), ("ann", "Content-Type: text/calendar\n")]
)
def test_bounces_and_invitations_are_no_copies_of_each_other(site, user, fields):
    site.report(mail(f"{user}@one.example", prose(1), fields=fields), "root")
    assert site.ruling(sender=f"{user}@two.example", text=prose(1), fields=fields) == ""


@pytest.mark.parametrize(
    "form", ["{} <invoice+{}@pay.example>", "{} via Talk <talk@lists.example>"]
)
def test_the_customers_of_one_address_are_different_senders(site, form):
    def of(name, number):
        return mail(form.format(name, number), prose(number), proven=True)

    site.report(of("Scam", 1), ANN)
    assert [site.recall(of(name, 2)).ruling for name in ("Scam", "Bakery")] == ["reported", ""]
    site.report(of("Bakery", 3), ANN, spam=False)
    assert site.recall(of("Scam", 4)).ruling == "reported"


@pytest.mark.parametrize("unchecked", [False, UNKNOWN])
def test_a_report_holds_whether_or_not_the_sender_could_be_checked(site, unchecked):
    site.report(mail(proven=True), ANN, spam=False)
    assert site.ruling(proven=unchecked) == "rescued"
    assert site.ruling(proven=unchecked, client=ELSEWHERE) == ("rescued" if unchecked else "")
    assert site.ruling(proven="fail") == ""
    site.report(mail("ads@other.example", proven=unchecked), ANN)
    assert site.ruling(sender="ads@other.example", text="new", proven=True) == "reported"


def test_a_reply_passes_after_a_report_until_the_sender_is_reported_again(site):
    site.report(mail(), ANN)
    site.write(f"From: {ANN}\nMessage-ID: <1@example.test>\n", ["sales@shop.example"])
    reply = mail(text="Your refund", fields="In-Reply-To: <1@example.test>\n")
    assert site.recall(reply).ruling == "reply"
    site.report(reply, ANN)
    assert site.recall(reply).ruling != "reply"
    assert site.ruling(fields="In-Reply-To: <1@example.test>\n", to=[BOB]) == "reply"


def test_an_unchecked_forgery_starts_no_campaign_against_the_proven_sender(site):
    site.report(mail(), "root")
    assert [site.ruling(text="new", proven=p, to=[BOB]) for p in (False, True)] == ["campaign", ""]


def test_a_campaign_that_signs_under_ever_new_names_gets_points(site):
    def under(name):
        return mail(f"{name} <hi@{name}.example>", f"{prose(1)} thanks, {name}", proven=True)

    site.report(under("brightleads"), ANN)
    assert site.recall(under("growthdesk")).report_points == 4


def test_a_reply_counts_only_from_whoever_was_written_to(site):
    site.write(f"From: {ANN}\nMessage-ID: <1@example.test>\n", ["sales@shop.example"])
    quoting = "In-Reply-To: <1@example.test>\n"
    assert site.ruling(fields=quoting) == "reply"
    assert site.ruling(fields=quoting, sender="eve@shop.example") == site.ruling() == ""
    site.scan(mail(proven=True))
    assert site.ruling(fields=quoting, client=ELSEWHERE) == ""
    assert site.ruling(fields=quoting, proven=True) == "reply"


@pytest.mark.parametrize(
    "field",
    [
        "Auto-Submitted: auto-replied",
        "Precedence: bulk",
        "X-Autoreply: yes",
        "X-Auto-Response-Suppress: All",
        "Subject: Automatic reply: your offer",
        "Subject: Re: UNSUBSCRIBE",
        "Content-Type: multipart/report; report-type=disposition-notification",
        "From: MAILER-DAEMON@example.test",
        f"Delivered-To: {ANN}",
    ],
)
def test_automatic_mail_makes_nobody_a_correspondent(site, field):
    site.write(f"{field}\nFrom: {ANN}\n", ["sales@shop.example"])
    assert not site.recall(mail()).written_to
    site.write(f"Auto-Submitted: no\nFrom: {ANN}\n", ["sales@shop.example"])
    assert site.recall(mail()).written_to


def test_a_site_has_one_user_only_after_enough_mail_and_until_a_second(site):
    found = []
    for user in ["ann"] * history.ONE_USER_MESSAGES + ["bob", "ann"]:
        history.note_users(site.store, [digest(user)], DAY)
        found.append(history.has_one_user(site.store))
    assert found[-4:] == [False, True, False, False]


@given(
    st.floats(-20, 40),
    st.floats(-10, 30),
    st.sampled_from(["", "rescued", "reply", "reported", "campaign"]),
    st.sampled_from(["quarantine", "reject"]),
)
def test_memory_alone_never_withholds_mail(score, points, ruling, action):
    policy = Policy(Settings(action=action, reject_score=9.0), RejectSupport(True, None))

    def decide(judged):
        (verdict,) = policy.verdicts(
            Envelope(HERE, recipients=[ANN]), Findings(), lambda *_: judged
        )
        return verdict.decision

    alone = decide(add_up({"wording": score}))
    terms = {"wording": score}, {"known-sender": points}
    final = decide(add_up(*terms, ruling))
    assert final.action not in WITHHOLDING or alone.action in WITHHOLDING
    assert (final.reason != "score") == (final.spam != alone.spam)
    if ruling:
        assert final.spam == (ruling in ("reported", "campaign"))
    blocked = add_up(*terms, ruling, overruling={"blocked-link": 100})
    assert decide(blocked).spam
