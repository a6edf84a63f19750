"""The helpdesk's tickets, through a real Postfix that delivers to a real Dovecot."""

import base64
import collections
import contextlib
import email
import email.policy
import itertools
import json
import os
import re
import subprocess
import sys
from unittest import mock

import pytest

from baleen_core.model.manifest import Source
from baleen_core.settings import load_settings
from baleen_core.store import marks
from baleen_core.store.ledger import notices
from baleen_trainer.admin.digest import aliases
from baleen_trainer.admin.release import programs
from baleen_trainer.commands import held as held_command
from baleen_trainer.features.gathering import SourceReader
from rigs.daemon import Daemon
from rigs.dovecot import MAIL_USER, Dovecot
from rigs.postfix import Postfix
from rigs.sendmail import Sendmail
from tests.feedback.scene import Scene, eventually, letter, open_folder
from tests.feedback.test_report import forwarding
from tests.milter.driving import values, verdict_names

CLIENT, TEAM = "192.0.2.1", "team@held.example.test"
AWAY, HELD = "away@example.test", "onhold@example.test"
SETTINGS = """
subject_tag = "[SPAM]"
recipients = [
    {to = ["held.example.test"], action = "quarantine"},
    {to = ["strict.example.test"], reject_score = 5},
    {to = ["lenient@example.test"], spam_score = 500},
    {to = ["observed@example.test"], action = "observe"},
]
"""
POSTFIX = {
    "virtual_mailbox_domains": "example.test held.example.test strict.example.test",
    "virtual_alias_maps": f"inline:{{ {{{TEAM} = {TEAM}, kim@example.test}}, {AWAY}=y@z.test }}",
    "smtpd_recipient_restrictions": f"check_recipient_access inline:{{{HELD}=HOLD}}",
    "relay_domains": "example.net",
}
HOSTILE = '<a href="http://evil.example/">zq\x1b[2J\x07</a>\r\nBcc: x@example.net\n\u202egpj.exe'
PHISHING = (
    "Dear {}, your mailbox is almost full and will be closed tomorrow at noon unless you confirm "
    "your password on the page of our support team, which you will find in the attached form. "
    "We thank you for your patience, and we are sorry for any trouble that this may cause you."
)
_numbers = itertools.count()
Sent = collections.namedtuple("Sent", "queue_id id number author sender")


class Office(Scene):
    """Mail comes to this host. In a fleet, `desk` is another."""

    def send(self, text, *to, subject="Hello", author=None, **more):
        """Send a message from a stranger."""
        number = next(_numbers)
        author = author or f"zqauthor{number}@zqshop{number}.example"
        encoded = base64.b64encode(subject.encode()).decode()
        subject = subject if subject.isascii() else f"=?utf-8?b?{encoded}?="
        raw = f"From: Ann <{author}>\nSubject: {subject}\nMessage-ID: <{number}/Z@zq.example>\n"
        sender, before = f"zqbounces{number}@example.org", self.daemon.log().count(" id=")
        self.postfix.send(f"{raw}\n{text}\n".encode(), sender, to, address=more.get("via", CLIENT))
        scanned = eventually(lambda: re.findall(r"(\w+): .* id=(\w+)", self.daemon.log())[before:])
        return Sent(*scanned[0], number, author, sender)

    def recorded(self, sent):
        """Wait until the ledger has this message, and so all before it. Return its history."""
        return eventually(lambda: self.desk.history("--from", sent.sender))[0]

    def mail(self, user, folder="INBOX"):
        """All that is in a folder, once Postfix has delivered what it can."""
        drop = self.postfix.queue / "maildrop"
        eventually(lambda: not any(drop.iterdir()))
        eventually(lambda: {one["queue_name"] for one in self.postfix.queued()} <= {"hold"})
        with self.dovecot.client(user) as client:
            if client.select(folder, readonly=True)[1] == [b"0"]:
                return []
            return [part[1] for part in client.fetch("1:*", "BODY[]")[1] if len(part) == 2]

    def beside_postfix(self, *command):
        """No setting names the site's domains, so `digest` asks Postfix, as `release` does."""
        with mock.patch.dict(os.environ, self.postfix.environment()):
            return self.run(*command)

    def release(self, key):
        return self.beside_postfix("release", key)

    def digest(self, *arguments):
        return self.beside_postfix("digest", *arguments)

    def why(self, key):
        return [json.loads(line) for line in self.desk.run("why", "--json", key).out.splitlines()]

    def digest_everywhere(self):
        """Run it on every host at once, and count what they sent."""
        command = [sys.executable, "-m", "baleen_trainer", "digest", "--config"]
        env = self.postfix.environment()
        runs = [
            subprocess.Popen([*command, host.config], stdout=subprocess.PIPE, text=True, env=env)
            for host in {self, self.desk}
        ]
        return sum(int(re.search(r"Digests sent: (\d+)", run.communicate()[0])[1]) for run in runs)


@contextlib.contextmanager
def open_office(server=None):
    with open_folder() as folder, contextlib.ExitStack() as stack:
        url = server and server.empty_database()
        office = Office(folder / "front", url, audit_share=0, mail_users=[MAIL_USER])
        office.desk = Scene(folder / "desk", url) if server else office
        daemon = Daemon(None, SETTINGS + office.config.read_text(), state_dir=office.state_dir)
        office.daemon = stack.enter_context(daemon)
        office.dovecot = stack.enter_context(Dovecot(office.state_dir))
        routes = {"virtual_transport": f"lmtp:unix:{office.dovecot.lmtp_socket}"}
        if server:  # This one has Baleen scan local mail too, which must not hold it again.
            routes["non_smtpd_milters"] = daemon.postfix_socket
        office.postfix = stack.enter_context(Postfix([daemon.postfix_socket], POSTFIX | routes))
        through = f'digest.server = "127.0.0.1:{office.postfix.port}"\n'
        for host in {office, office.desk}:
            host.config.write_text(SETTINGS + through + host.config.read_text())
        eventually((office.state_dir / "mark.key").exists)
        yield office


@pytest.fixture(scope="module")
def office():
    with open_office() as office:
        yield office


@pytest.fixture(scope="module")
def fleet(postgresql):
    with open_office(postgresql) as office:
        yield office


def test_a_hostile_subject_stays_text_and_is_stored_encrypted(office):
    junked = office.send("money", "zqeve@example.test", subject=HOSTILE)
    passed = office.send("lunch", "zqeve@example.test", subject="zqlunch")
    rejected = office.send("money", "zqeve@strict.example.test", subject="zqpills")
    lines = map(office.recorded, (junked, passed, rejected))
    assert [(one["subject"], one["fate"]) for one in lines] == [
        (HOSTILE, "junked"),
        (None, "delivered"),
        ("zqpills", "rejected"),
    ]
    _, line = office.desk.run("history", "--to", "zqeve@example.test", "--spam").out.splitlines()
    assert line.isprintable() and junked.author in line and r"zq\x1b[2J" in line

    assert "sent: 1." in office.digest("--to", "zqeve@example.test").out
    (raw,) = [raw for raw in office.mail("zqeve") if b"digest" in raw]
    digest = email.message_from_bytes(raw, policy=email.policy.default)
    text, page = (digest.get_body(kind).get_content() for kind in ("plain", "html"))
    assert (
        '<a href="http[:][/]/evil[.]example/">zq[2J</a> Bcc: x[at]example[.]net gpj[.]exe' in text
    )
    assert "&lt;a href" in page and "<a " not in page and digest["Bcc"] is None

    stored = [path.read_bytes() for path in office.state_dir.rglob("*") if path.is_file()]
    stored += [office.daemon.log().encode(), office.daemon.metrics_text().encode()]
    for secret in (
        b"zqeve",
        b"zqauthor",
        b"zqshop",
        b"zqbounces",
        b"zqlunch",
        b"zqpills",
        b"evil.ex",
    ):
        assert not any(secret in data for data in stored), secret


def test_why_finds_a_client_and_a_message_id_and_explains_an_alias(office):
    mail = office.send("lunch", TEAM, via="2001:db8::25")
    office.recorded(mail)
    message_id = f"{mail.number}/Z@zq.example"
    for key in (
        *("2001:DB8:0::25", "client=unknown[2001:db8::25]"),
        *(message_id, f"message-id=<{message_id}>"),
    ):
        assert [one["id"] for one in office.why(key)] == [mail.id]
    assert "by the alias" in office.desk.run("why", "kim@example.test").err
    assert "by a network" in office.desk.run("why", "192.0.2.0/24").err


def test_a_message_with_several_verdicts_is_one_line_and_each_user_has_her_own(office):
    users = [f"{name}@example.test" for name in ("observed", "lenient", "uma")]
    mail = office.send("money", *users, subject="Mixed")
    line = eventually(lambda: len((line := office.recorded(mail))["to"]) == 3 and line)
    assert (line["id"], line["to"], line["subject"]) == (mail.id, users, "Mixed")
    assert [one["fate"] for one in line["verdicts"]] == ["observed", "delivered", "junked"]
    assert "junked: uma@example.test" in office.run("history", "--like", mail.id).out
    assert office.history("--to", users[1], "--spam") == []
    (own,) = office.history("--to", users[2], "--spam")
    (raw,) = office.mail("uma", "Junk")
    assert values(raw, "X-Baleen-Id") == [own["id"]] and office.why(own["id"])[0]["to"] == users[2:]
    with office.database() as database:
        assert notices.due(database, str).keys() & users == {users[2]}
    office.dovecot.move(users[1], "INBOX", "Junk")
    assert eventually(lambda: office.status()["total"]["missed"]) == 1


def test_who_else_got_this_phishing(office, tmp_path):
    users = ["amy", "ben", "cid"]
    copies = [office.send(PHISHING.format(u), f"{u}@example.test", subject="Quota") for u in users]
    office.recorded(office.send("The minutes " * 9, "amy@example.test", author=copies[0].author))
    (raw,) = office.mail("ben")
    (tmp_path / "ticket.eml").write_bytes(forwarding(b"Content-Type: message/rfc822\n\n" + raw))
    (tmp_path / "no-id.eml").write_bytes(raw.replace(b"X-Baleen-Id", b"X-Other"))
    for key in (copies[0].id, copies[2].queue_id, *tmp_path.iterdir()):
        found = office.desk.history("--like", key)
        assert [one["to"] for one in found] == [[f"{user}@example.test"] for user in users[::-1]]
    assert office.desk.run("history", "--like", "amy@example.test").status == 2


def test_each_user_gets_one_digest_that_is_neither_junked_nor_learned(fleet):
    office = fleet
    office.send(
        "money money", "dan@example.test", "flo@example.test", "x@example.net", subject="Sure"
    )
    office.send("money and " + "words " * 9, "dan+shop@example.test", subject="Close: money " * 3)
    office.send("money money", "gus@held.example.test", subject="Held")
    office.recorded(office.send("lunch", "hal@example.test"))
    assert office.digest_everywhere() >= 3 and "sent: 0." in office.digest().out
    (dans,), (flos,), (gus,) = (office.mail(user) for user in ("dan", "flo", "gus"))
    assert re.findall(rb"\n  Subject: (\w+)", dans) == [b"Close", b"Sure"]
    assert b"flo@" not in dans and b"dan@" not in flos and b"Close" not in flos
    assert values(dans, "Return-Path") == ["<>"] and b"held, id " in gus
    assert len(office.mail("hal")) == 1 and office.postfix.log().count("to=<x@example.net>") == 1
    assert values(dans, "X-Baleen-Id") == [] and "skipped=own" in office.daemon.log()

    inbox = [Source("ham", str(office.dovecot.store / "dan"))]
    office.dovecot.upload("dan", "INBOX", [dans + b"forged\r\n"])
    (trained_on,) = SourceReader(inbox, lambda: load_settings(office.desk.config)).mail()
    assert trained_on.raw.rstrip().endswith(b"forged")
    office.dovecot.move("flo@example.test", "INBOX", "Junk")
    assert not any(marks.may_have_one(mail.raw) for mail in office.learned())

    own = dans[dans.index(marks.FIELD.encode()) :]
    for raw, to, client in (
        (own, "dan", CLIENT),
        (own, "ida", ""),
        (own + b"money\r\n", "dan", ""),
    ):
        before = office.daemon.metric("baleen_messages_total")
        office.postfix.send(raw, "", [f"{to}@example.test"], address=client)
        eventually(lambda n=before: office.daemon.metric("baleen_messages_total") == n + 1)


def test_no_digest_follows_an_alias_out_of_the_site(office, tmp_path):
    (tmp_path / "main.cf").write_text(
        (office.postfix.config / "main.cf").read_text()
        + f"myorigin = {tmp_path}/mailname"
        + """
mydestination = local.test
alias_maps = inline:{ {tickets = "|/bin/rt --queue a"}, {staff = ann, ben}, {ben = b@z.test} }
virtual_alias_maps = inline:{ {away@example.test = Ann@z.test} },
  inline:{ {both@example.test = both@example.test, away@example.test}, @old.test=@example.test,
    a@example.test=b@example.test, b@example.test=a@example.test, help@example.test=tickets,
    sales@example.test=ann@held.example.test, {desk@example.test = ann} }
"""
    )
    (tmp_path / "mailname").write_text("local.test\n")
    os.utime(tmp_path / "main.cf", (0, 0))
    stay = {f"{name}@example.test" for name in ("ann", "a", "sales", "desk")} | {"ann@old.test"}
    leave = {f"{name}@example.test" for name in ("away", "both", "help")}
    leave |= {"away@old.test", "staff@local.test"}
    with mock.patch.dict(os.environ, office.postfix.environment(), MAIL_CONFIG=str(tmp_path)):
        assert aliases.leading_outside(stay | leave, frozenset()) == leave

    office.recorded(office.send("money", AWAY))
    said = office.digest("--to", AWAY).out
    assert "sent: 0." in said and "lead outside the site or to a program: 1." in said
    config = office.config.with_name("named.toml")
    config.write_text(f'digest.to = ["{AWAY}"]\n{office.config.read_text()}')
    assert "sent: 1." in office.digest("--config", config).out


def test_held_lists_the_rest_if_a_message_leaves_the_queue_meanwhile(office, monkeypatch):
    for _ in range(3):
        office.postfix.send(letter("text"), login="hijacked", recipients=[HELD])
    ids = [one["queue_id"] for one in office.postfix.queued() if HELD in str(one)]

    def run(name, *arguments, run=programs.run):
        output = run(name, *arguments)
        if name == "postqueue":
            run("postsuper", "-d", ids[1])
        return output

    monkeypatch.setattr(programs, "run", run)
    with mock.patch.dict(os.environ, office.postfix.environment()):
        assert sorted(queue_id for queue_id, _ in held_command._held()) == sorted(ids[::2])


def test_a_digest_that_the_server_defers_is_sent_later(office):
    office.recorded(office.send("money", "joe@example.test"))
    with Postfix(settings={"smtpd_end_of_data_restrictions": "defer"}) as unwilling:
        config = office.config.with_name("unwilling.toml")
        config.write_text(
            office.config.read_text().replace(f":{office.postfix.port}", f":{unwilling.port}")
        )
        ran = office.digest("--to", "joe@example.test", "--config", config)
        unwilling.run("postconf", "-e", "smtpd_delay_reject=no", "smtpd_sender_restrictions=reject")
        unwilling.run("postfix", "reload")
        eventually(
            lambda: "554" in office.digest("--to", "joe@example.test", "--config", config).err
        )
    assert ran.status == 2 and "deferred 1" in ran.err and "joe" not in ran.err
    assert "sent: 1." in office.digest("--to", "joe@example.test").out


@pytest.mark.parametrize("site", ["office", "fleet"])
def test_a_release_reaches_the_inbox_once_and_is_a_rescue(site, request):
    office = request.getfixturevalue(site)
    text, odd = "money\n.\nFrom here on", '"lee,max"@held.example.test'
    had = {user: len(office.mail(user)) for user in ("team", "kim")}
    held = office.send(text, "Team@held.example.test", odd, subject="Offer")
    assert office.recorded(held)["fate"] == "held"
    ran = office.release(held.id if site == "fleet" else f"<{held.number}/Z@zq.example>")
    assert ran.status == 0, ran.err
    for user, count in had.items():
        (raw,) = office.mail(user)[count:]
        assert raw.endswith(f"\n\n{text}\n".replace("\n", "\r\n").encode())
        assert values(raw, "Subject") == ["Offer"] and b"X-Spam-Flag" not in raw
        assert office.mail(user, "Junk") == []
    assert "to=<lee@" not in office.postfix.log() and "lee,max" in office.postfix.log()
    assert held.queue_id not in str(office.postfix.queued())
    assert f"from=<{held.sender}>" in office.postfix.log()
    assert [one["id"] for one in office.desk.history("--fate", "released")][:1] == [held.id]
    assert held.id not in str(office.desk.history("--fate", "held"))
    assert eventually(lambda: office.status()["total"]["rescued"]) == 1
    assert {(one["reporter"], one["label"]) for one in office.why(held.id)[0]["reports"]} >= {
        (TEAM, "ham")
    }
    assert (
        "released already" in office.release(held.id).err
        and "already" in office.release(held.queue_id).err
    )


def test_a_release_from_sendmail(office, tmp_path, monkeypatch):
    with Sendmail([office.daemon.socket], "LOCAL_DOMAIN(`held.example.test')") as server:
        server.send(letter("money\n.", "Grüße"), recipients=["ned@held.example.test"])
        (queue_id,) = eventually(server.quarantined)
        program = server.tree.root / "usr/libexec/sendmail/sendmail"
        config = server.directory / "sendmail.cf"
        inside = f"nsenter -t {server.processes[0].pid} -u -m {program} -C {config}"
        (tmp_path / "sendmail").write_text(f'#!/bin/sh\nexec {inside} "$@"\n')
        (tmp_path / "sendmail").chmod(0o755)
        monkeypatch.setenv("LD_LIBRARY_PATH", server.tree.library_path)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.defpath}")
        assert "neither" in office.run("release", queue_id[:-1]).err
        ran = office.run("release", queue_id)
        assert "to ned@held.example.test." in ran.out, ran.err
        raw = server.take()
    assert verdict_names(raw) == ["x-spam", "x-baleen-id"] and values(raw, "X-Spam") == ["No"]
    assert email.message_from_bytes(raw, policy=email.policy.default)["Subject"] == "Grüße"
    eventually(lambda: office.why(queue_id)[0]["reports"])


def test_mail_that_cannot_be_released_gets_a_plain_answer(office):
    for _ in range(2):
        twin = b"Message-ID: <twin@example.org>\n" + letter("money")
        office.postfix.send(twin, recipients=["max@held.example.test"], address=CLIENT)
    answers = {
        office.send("money", "max@strict.example.test").id: "it was rejected",
        office.send("money", "max@example.test").id: "move it out of Junk",
        office.send("lunch", "max@example.test").id: "delivered already",
        (deleted := office.send("money", "max@held.example.test")).id: "no longer in",
        **dict.fromkeys(["0" * 32, "ALL", "../hold", ""], "neither"),
        "twin@example.org": "2 held messages",
        "max@held.example.test": "no verdict has the Message-ID",
    }
    office.postfix.run("postsuper", "-d", deleted.queue_id)
    for key, answer in answers.items():
        ran = office.release(key)
        assert ran.status == 2 and answer in ran.err, (key, ran.err)
