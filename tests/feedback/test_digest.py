"""Who gets a digest, what is in it, and its mark. test_helpdesk.py sends it through Postfix."""

import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baleen_core.settings import Settings
from baleen_core.settings.digest import DigestSettings
from baleen_core.store import marks
from baleen_core.store.ledger import notices
from baleen_core.store.ledger.history import Entry
from baleen_core.store.ledger.queue import Grounds, new_id
from baleen_core.store.ledger.summary import Summary
from baleen_trainer.admin.digest import letter as digest_letter
from baleen_trainer.admin.digest.defang import defang
from baleen_trainer.admin.digest.users import Users
from baleen_trainer.admin.doctor import host, sendmail
from tests.feedback.scene import DAY, letter
from tests.milter.driving import ROOT
from tests.milter.test_deployment import MAX_EXPOSURE, systemd_analyze

BOB, KEY = "bob@example.test", b"k" * 32
# Wider than what any mail client links.
LINK = re.compile(r"[^\W\d][.\u3002]\w|\w[.\u3002][^\W\d]|\d\.\d+\.\d+\.\d|[a-z]:\S|//|\\\\|@")
PHONE = re.compile(r"(?:\d[ ().-]{0,2}){7}")
PIECES = [*"./:@\\ -()[]\n\x1b\u200b\u202e\u00ad\uff0e\u3002\uff61\u2024\uff20\uff1a\uff15"]
PIECES += ["http", "://", "www", "evil", "com", "рф", "tel", "800", "555", "1", "10.5", "10:30"]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.integers(5, 120))
def test_no_link_is_left_in_any_text(text, most):
    shown = defang(text, most)
    assert shown.isprintable() and not LINK.search(shown) and not PHONE.search(shown)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Re: $12.50 due 2027-01-31, 10:30. Thanks...", None),
        ("Termin am 31.01.2027", None),
        ("https://evil.example/a", "https[:][/]/evil[.]example/a"),
        ("ann@example.org", "ann[at]example[.]org"),
        ("Call +1 (800) 555-0199 now", "Call +…0199 now"),
        ("192.0.2.1", "192[.]0[.]2[.]1"),
    ],
)
def test_defanged_text_stays_readable(text, shown):
    assert defang(text, 120) == (shown or text)


@pytest.mark.parametrize(
    ("recipient", "user"),
    [
        ("Bob+shop@example.test", BOB),
        ("o'neil@sub.example.test", "o'neil@sub.example.test"),
        ("jörg@example.test", "jörg@example.test"),
        *(
            (other, None)
            for other in """bob@example.net bob@notexample.test bob@example.test.example.net bob
            bob%example.net@example.test example.net!bob@example.test bob@example.net@example.test
            srs0=a=b=example.net=bob@example.test talk-bounces+x@example.test all+x@example.test
            talk@lists.example.test +x@example.test a>b@example.test""".split()
        ),
    ],
)
def test_only_the_sites_own_users_get_one(recipient, user):
    digest = DigestSettings(skip=("all@example.test", "lists.example.test"))
    assert (
        Users(Settings(local_domains=("example.test",), digest=digest)).user_of(recipient) == user
    )


@pytest.mark.parametrize("mailboxes", [None, "", "example.test pgsql:/etc/postfix/domains.cf"])
def test_nothing_is_sent_until_the_sites_addresses_are_known(scene, monkeypatch, mailboxes):
    monkeypatch.setattr(host, "find_program", lambda name: None if mailboxes is None else name)
    monkeypatch.setattr(sendmail, "DEFAULT_CONFIG", scene.state_dir / "absent")
    monkeypatch.setattr(host, "output_of", lambda *_: f"localhost.test, localhost\n{mailboxes}\n")
    ran = scene.run("digest")
    assert ran.status == 2 and "digest.to" in ran.err


def test_sendmail_names_the_sites_domains_too(monkeypatch, tmp_path):
    (tmp_path / "names").write_text("# ours\r\nlocalhost\r\nexample.test\r\n")
    (tmp_path / "sendmail.cf").write_text(
        f"Cwlocalhost other.test\nFw{tmp_path}/names %[^\\#]\nFw-o {tmp_path}/absent\n"
    )
    monkeypatch.setattr(host, "find_program", lambda name: None)
    monkeypatch.setattr(sendmail, "DEFAULT_CONFIG", tmp_path / "sendmail.cf")
    assert Users(Settings()).own == {"example.test", "other.test"}


def test_a_postconf_that_hangs_is_named(scene, monkeypatch, tmp_path):
    (tmp_path / "postconf").write_text("#!/bin/sh\nexec sleep 60\n")
    (tmp_path / "postconf").chmod(0o755)
    monkeypatch.setattr(host, "find_program", lambda name: str(tmp_path / name))
    monkeypatch.setattr(host, "TIMEOUT_SECONDS", 0.05)
    ran = scene.run("digest")
    assert ran.status == 2 and "postconf gave no answer" in ran.err


def test_each_message_is_due_once_even_if_its_verdict_is_late(either, monkeypatch):
    now = time.time()

    def receive(days_ago, *recipients, **details):
        monkeypatch.setattr("time.time", lambda: now - days_ago * DAY)
        raw = either.receive(letter(f"{days_ago}", f"{days_ago}"), *recipients, **details)
        monkeypatch.setattr("time.time", lambda: now)
        return raw

    def subjects(due):
        return {user: [entry.summary.subject for entry in mail] for user, mail in due.items()}

    receive(8, BOB)
    receive(1, BOB, "ann@example.test")
    receive(2, BOB, action="quarantine")
    for action in ("reject", "observe"):
        receive(3, BOB, action=action)
    either.report(receive(4, BOB, "ann@example.test"), "ham", "bob")
    either.learned()
    with either.database() as one, either.database() as other:
        due, also_due = notices.due(one, str), notices.due(other, str)
        assert subjects(due) == {BOB: ["1", "2"], "ann@example.test": ["1", "4"]}
        assert notices.claim(one, BOB, due[BOB]) == due[BOB]
        assert notices.claim(other, BOB, also_due[BOB]) == []
        notices.give_back(one, BOB, due[BOB][1:])
        notices.note_complete_run(one, now)
        receive(5, BOB)
        now += 20 * DAY  # The timer was off meanwhile.
        assert subjects(notices.due(other, str))[BOB] == ["2", "5"]


def test_the_likeliest_mistakes_come_first(scene):
    scene.receive(letter("a", "close"), BOB, score=5.5)
    scene.receive(letter("b", "sure"), BOB, score=20)
    scene.receive(letter("c", "reported"), BOB, score=5, grounds=Grounds(5, "reported:+9.0"))
    with scene.database() as database:
        due = notices.due(database, str)[BOB]
    assert [entry.summary.subject for entry in due] == ["close", "sure", "reported"]


def test_a_flood_of_junk_hides_neither_a_close_call_nor_held_mail():
    def entry(subject, score, action="tag"):
        return Entry(new_id(), 0, score, True, action, False, Summary([], "", [BOB], subject, []))

    mail = [
        entry("Close", 5.1),
        *(entry("Flood", 20) for _ in range(500)),
        entry("Held", 99, "quarantine"),
    ]
    text = digest_letter.write(BOB, mail, None).get_body("plain").get_content()
    assert re.findall("Subject: (.*)", text) == ["Close", *["Flood"] * 99, "Held"]
    assert "401 more" in text


def test_a_mark_fits_only_its_own_text_key_recipients_and_hour(monkeypatch):
    raw = marks.add(letter("text\nFrom here\n" + "long " * 20_000), KEY, "digest", [BOB])
    stored = b"Received: x\n" + raw.replace(b"\nFrom here", b"\n>From here") + b"\n"
    assert marks.is_digest(stored.replace(b"\n", b"\r\n"), KEY)
    for forged in (
        raw + b"more",
        raw.replace(b"Minutes", b"Pills"),
        b"Subject: Pills\n" + raw,
        raw.replace(b"digest 1", b"digest 2"),
        raw.replace(b"digest", b"release"),
        b"X-Baleen-Mark: digest\n" + letter("text"),
        marks.add(letter("text"), b"", "digest", [BOB]),
    ):
        assert marks.verify(forged, KEY) is None and marks.verify(forged, b"") is None
    assert not marks.is_digest(marks.add(letter("text"), KEY, "release", [BOB]), KEY)
    mark, later = marks.verify(raw, KEY), time.time() + 2 * marks.FRESH_SECONDS
    assert mark.is_fresh_for(KEY, [BOB]) and not mark.is_fresh_for(KEY, [BOB, "ann@example.test"])
    monkeypatch.setattr("time.time", lambda: later)
    assert not mark.is_fresh_for(KEY, [BOB])


def test_the_units_are_valid_and_hardened(tmp_path):
    for shipped in ROOT.glob("systemd/baleen-digest.*"):
        text = shipped.read_text().replace("/usr/local/bin/baleen", "/bin/true")
        (tmp_path / shipped.name).write_text(text)
    service, timer = sorted(tmp_path.iterdir())
    verified = systemd_analyze("verify", "--recursive-errors=no", "--man=no", service, timer)
    assert (verified.returncode, verified.stderr) == (0, "")
    rated = systemd_analyze("security", "--offline=true", f"--threshold={MAX_EXPOSURE}", service)
    assert rated.returncode == 0, rated.stdout
