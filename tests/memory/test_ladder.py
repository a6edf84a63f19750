"""What must hold after any run of mail, reports and letters."""

from hypothesis import given, settings
from hypothesis import strategies as st

from baleen_core.memory.ladder import Outcome
from baleen_core.model.score import MOST_REPORT_POINTS, add_up
from baleen_core.sender.facts import UNKNOWN
from tests.memory.test_rules import ANN, BOB, CAT, ELSEWHERE, HERE, LEAVING, Site, mail, prose

SENDERS = st.sampled_from(["sales@shop.example", "pat@gmail.com", "service@paypal.com"])
USERS = st.sampled_from([ANN, BOB])
MAIL = st.fixed_dictionaries(
    {
        "sender": SENDERS,
        "text": st.integers(1, 4).map(prose),
        "client": st.sampled_from([HERE, ELSEWHERE]),
        "proven": st.sampled_from([True, True, "fail", UNKNOWN]),
        "fields": st.sampled_from(["", LEAVING]),
    }
)
KINDS = st.sampled_from(["spam", "spam", "ham", "root", "write", "keep", "wait"])
ACTS = st.lists(st.tuples(KINDS, USERS, MAIL), max_size=12)
seeded = settings(derandomize=True, max_examples=60, deadline=None)


def after(acts):
    site = Site()
    for kind, user, message in acts:
        if kind == "write":
            site.write(f"From: {user}\n", [message["sender"]])
        elif kind == "keep":
            site.keep(mail(**message, to=[user]))
        elif kind == "wait":
            site.tick(days=25)
        else:
            site.report(
                mail(**message, to=[user]), "root" if kind == "root" else user, kind != "ham"
            )
    return site


def outcome(site, message, user):
    held = site.recall(mail(**message, to=[user]))
    return Outcome(held.ruling, held.report_points)


@seeded
@given(ACTS, MAIL, st.floats(-10, 10))
def test_other_users_never_decide_and_never_junk_plainly_wanted_mail(acts, message, history):
    site = after(act for act in acts if act[0] != "root")
    ruling, points = outcome(site, message, CAT)
    assert ruling == "" and 0 <= points <= MOST_REPORT_POINTS
    wanted = {"wording": 4.9 - MOST_REPORT_POINTS}, {"bad-network": history}
    assert add_up(*wanted, report_points=points).decided_by != "campaign"
    site.tick(days=60)
    assert outcome(site, message, CAT) == ("", 0)


@seeded
@given(ACTS, MAIL, st.sampled_from(["ham", "write", "spam"]))
def test_a_users_latest_act_wins(acts, message, kind):
    message["proven"] = True
    acts = [act for act in acts if act[0] != "keep"]  # A service's template is nobody's spam.
    ruling = outcome(after([*acts, (kind, ANN, message)]), message, ANN).ruling
    assert ruling in {"ham": ["rescued"], "write": ["", "rescued"], "spam": ["reported"]}[kind]


@seeded
@given(ACTS, MAIL)
def test_a_failure_of_dns_never_makes_it_worse(acts, message):
    site = after(acts)
    unchecked, proven = (outcome(site, message | {"proven": p}, ANN) for p in (UNKNOWN, True))
    assert unchecked.severity() <= proven.severity()
