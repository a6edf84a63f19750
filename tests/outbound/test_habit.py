"""Who raises the alarm and who doesn't, on a simulated site."""

import contextlib
import shutil

import pytest

from baleen_core.model.model import STARTER, Model
from baleen_core.store.ledger import expiry, outbound_tables
from tests import samples
from tests.feedback.scene import DAY
from tests.outbound.office import CLEAN, HOUR, NEWSLETTER, SPAM, Office, strangers

STAFF = {"ann": (6, 1), "sal": (4, 8), "rare": (0.3, 0.05)}


@contextlib.contextmanager
def opened(folder):
    office = Office(folder)
    with pytest.MonkeyPatch.context() as patch, contextlib.closing(office.database):
        patch.setattr("time.time", lambda: office.now)
        yield office


@pytest.fixture
def new_site(tmp_path):
    with opened(tmp_path) as office:
        yield office


@pytest.fixture(scope="module")
def six_weeks(tmp_path_factory):
    with opened(tmp_path_factory.mktemp("office")) as office:
        office.work(42, STAFF)
    return office


@pytest.fixture
def site(six_weeks, tmp_path):
    shutil.copytree(six_weeks.scene.state_dir, tmp_path / "state")
    with opened(tmp_path) as office:
        office.now = six_weeks.now
        office.contacts = {login: list(known) for login, known in six_weeks.contacts.items()}
        yield office


def hijack(site, login, count=50, each=1, text=CLEAN, **details):
    """Return the victims. The hijacker varies the envelope sender and the login's case."""
    victims = [strangers(each) for _ in range(count)]
    for number, to in enumerate(victims):
        sender = "" if number % 5 == 0 else f"x{number}@far{number}.example"
        site.send(login.upper() if number % 2 else login, to, text, sender=sender, **details)
    return [address for to in victims for address in to]


def newsletter(site, login, readers, each=1, text=CLEAN, fields=NEWSLETTER):
    for start in range(0, len(readers), each):
        site.send(
            login, readers[start : start + each], text, f"News of day {site.now // DAY}", fields
        )


@pytest.mark.parametrize("text", [SPAM, CLEAN], ids=["spam", "clean"])
@pytest.mark.parametrize("gap", [1, HOUR], ids=["burst", "hourly"])
@pytest.mark.parametrize(("login", "each"), [("ann", 1), ("rare", 1), ("sal", 200)])
def test_a_hijacked_login_is_a_suspect_within_50_messages(site, login, each, gap, text):
    hijack(site, login, 50 if each == 1 else 5, each, text, gap=gap)
    assert list(site.suspects()) == [login]


@pytest.mark.parametrize("login", ["ann", "never-used"])
@pytest.mark.parametrize(
    ("details", "reason"),
    [
        ({}, "strangers"),
        ({"fields": NEWSLETTER}, "strangers"),
        ({"fields": {"Auto-Submitted": "auto-replied", "In-Reply-To": "<1@a.b>"}}, "strangers"),
        ({"gap": DAY, "subject": "Your parcel"}, "copies"),
        ({"gap": DAY, "text": SPAM}, "spam"),
    ],
)
def test_neither_a_disguise_nor_one_message_a_day_helps(site, login, details, reason):
    hijack(site, login, **details)
    assert site.suspects() == {login: reason}


def test_neither_does_padding_with_mail_to_the_hijackers_own_addresses(site):
    own = strangers(8)
    for victim in strangers(50):
        site.send("ann", own, subject="Hello")
        site.send("ann", [victim, *own], subject="Hello")
    assert "ann" in site.suspects()


@pytest.mark.parametrize("form", ["{}%{}@example.test", "{1}!{0}", "{}@{}@example.test"])
def test_nor_does_an_address_that_only_looks_local(site, form):
    for victim in strangers(50):
        site.send("ann", [form.format(*victim.split("@"))])
    assert "ann" in site.suspects()


def test_spam_to_the_address_book_raises_it(site):
    for address in site.contacts["sal"][-40:]:
        site.send("ann", [address], SPAM)
    assert site.suspects() == {"ann": "spam"}


@pytest.mark.parametrize(
    ("letters", "details"),
    [
        (0, {"text": SPAM}),
        (0, {"text": SPAM, "fields": NEWSLETTER}),
        (0, {"each": 100}),
        (3, {"subject": "Hello"}),
        (6, {}),
        (6, {"fields": NEWSLETTER}),
        (20, {"gap": 300}),
    ],
)
def test_on_the_first_day_spam_crowds_or_a_break_of_habit_raise_it(new_site, letters, details):
    friends = strangers(4)
    for number in range(letters):
        new_site.send("ann", [friends[number % 4]])
    hijack(new_site, "ann", **details)
    assert list(new_site.suspects()) == ["ann"]


def test_mail_to_colleagues_is_a_habit_too(new_site):
    for _ in range(3):
        new_site.send("ann", ["bob@example.test"])
    hijack(new_site, "ann")
    assert list(new_site.suspects()) == ["ann"]


def test_a_new_site_where_everybodys_recipients_are_new(new_site):
    for number, address in enumerate(customers := strangers(200)):
        new_site.send("invoices", [address], subject="Your invoice")
        new_site.send("shop", [f"a{address}"], subject="Your " + "abcd"[number % 4])
    newsletter(new_site, "invoices", customers, fields={})
    new_site.work(12, {"sal": (5, 30), "desk": (60, 15), "ann": (6, 4)})


def test_a_new_employee(site):
    site.send("new", strangers(40))
    for address in site.contacts["sal"][-60:]:
        site.send("new", [address], subject="Let me introduce myself")
    site.work(21, {"new": (3, 10)})


def test_answers_to_people_who_wrote_first(site):
    for address in strangers(80):
        site.receive(address)
        site.send("rare", [address], subject="Your application")
    assert not site.suspects()


@pytest.mark.parametrize(
    "helpdesk", ["help@example.test", "desk@msp.example", "abuse@isp{}.example"]
)
def test_forwarding_spam_to_the_helpdesk(site, helpdesk):
    for number in range(60):
        site.send("ann", [helpdesk.format(number)], SPAM)
    assert not site.suspects()


@pytest.mark.parametrize(("each", "fields"), [(1, NEWSLETTER), (100, {})], ids=["merged", "bcc"])
def test_a_monthly_newsletter_whose_readers_grow(new_site, each, fields):
    new_site.work(20, {"ann": (6, 1)})
    readers = strangers(300)
    for text in (CLEAN, CLEAN, SPAM):
        newsletter(new_site, "ann", readers, each, text, fields)
        new_site.work(30, {"ann": (1, 0.2)})
        readers = strangers(50) + readers
    hijack(new_site, "ann")  # Its habit is still that of its letters.
    assert list(new_site.suspects()) == ["ann"]


def test_a_suspect_teaches_memory_nothing_even_before_the_alarm(site):
    friend = site.contacts["ann"][-1]
    early = hijack(site, "ann", 10, text=SPAM)
    site.send("ann", [friend, early[1]], SPAM)
    assert site.trusts(early[1]) and not site.suspects()
    later = hijack(site, "ann", 30, text=SPAM)
    assert site.suspects() and site.trusts(friend)
    assert not any(map(site.trusts, early + later))


def test_a_cleared_login_starts_afresh_and_has_gained_no_habit(site):
    victims = strangers(60)
    for _ in range(3):
        for address in victims:
            site.send("ann", [address], f"Written on {site.now // DAY}")
        site.now += DAY
    site.now -= DAY
    assert site.suspects()
    assert site.scene.run("clear", "ANN").status == 0
    for address in victims:  # The same mail is tried again.
        site.send("ann", [address], f"Written on {site.now // DAY}")
    assert not site.suspects() and not any(map(site.trusts, victims))
    site.now += DAY
    for address in victims[:40]:
        site.send("ann", [address], "Something else")
    assert site.suspects() == {"ann": "strangers"}


def test_a_mailing_that_was_wanted_is_learned(site):
    readers = strangers(200)
    newsletter(site, "ann", readers[:100], fields={})
    assert site.suspects()
    assert site.scene.run("clear", "--wanted", "ann").status == 0
    newsletter(site, "ann", readers[100:], fields={})
    assert site.trusts(readers[0]) and site.trusts(readers[99])
    site.now += 30 * DAY
    for address in readers:
        site.send("ann", [address], SPAM, "Another month")
    assert not site.suspects()
    hijack(site, "ann")
    assert site.suspects()


def test_a_change_of_job_needs_clearing_once(site):
    hijack(site, "ann", 45)
    assert site.suspects() and site.scene.run("clear", "--wanted", "ann").status == 0
    site.work(21, {"ann": (2, 25)})


@pytest.mark.parametrize(("action", "left"), [("alert", []), ("hold", ["ann"])])
def test_only_a_suspicion_that_stops_no_mail_lapses(site, action, left):
    site.configure(f'outbound.action = "{action}"')
    hijack(site, "ann")
    for days, expected in ((6, ["ann"]), (2, left), (200, left)):
        site.suspects()
        site.now += days * DAY
        site.watch.prune()
        assert list(site.suspects()) == expected


@pytest.mark.parametrize(
    ("text", "named", "fate"),
    [
        ("", True, "accept"),
        ('outbound.action = "defer"', True, "defer"),
        ('outbound.action = "hold"\naction = "observe"', True, "accept"),
        ('outbound.action = "hold"\noutbound.exempt = ["Ann"]', False, "accept"),
        ('outbound.action = "off"', False, "accept"),
        ('outbound.action = "hold"\nmemory.enabled = false', True, "hold"),
    ],
)
def test_settings(site, text, named, fate):
    hijack(site, "ann")
    assert site.suspects()
    site.configure(text)
    assert (bool(site.suspects()), site.send("ann", strangers(1))) == (named, fate)
    assert site.send("sal", strangers(1)) == "accept"


def test_neither_a_nameless_client_nor_a_missing_date_makes_mail_spam(tmp_path):
    office = Office(tmp_path, model=Model.load(STARTER))
    office.send("ann", strangers(1), "Hello, your order is on its way. Thank you!", "Your order")
    office.send("ann", strangers(1), samples.spam(1).partition(b"\n\n")[2], "You are a winner")
    assert [note.doubtful for note in office.notes] == [False, True]


def test_a_model_that_fails_leaves_the_recipients_to_count(site, monkeypatch):
    monkeypatch.setattr(site.model, "score", None)
    hijack(site, "ann", text=SPAM)
    assert site.suspects() == {"ann": "strangers"}


def test_a_login_stays_text_and_a_wrong_one_is_named(site):
    hijack(site, "\x1b[2Jzoë\n" + "\x01" * 500, 20, 60, SPAM)
    site.suspects()
    shown = site.scene.run("status").out
    assert "\\x1b[2jzoë\\n" in shown and "\x1b" not in shown
    ran = site.scene.run("clear", "bob")
    assert ran.status == 2 and "bob is not a suspect" in ran.err


def test_all_that_is_stored_expires(site):
    for day in range(402):
        site.now += DAY
        with site.database.writing() as connection:
            expiry.note_days(site.database, connection, [site.now])
        if day in (50, 101, 401):
            site.watch.prune()
            assert bool(site.scene.rows(outbound_tables.logins)) == (day < 100)
            assert bool(site.scene.rows(outbound_tables.mailed)) == (day < 400)
