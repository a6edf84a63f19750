"""The whole loop, with real Postfix, Dovecot and Prometheus: false positives are mended."""

import contextlib
import os
import time
from types import SimpleNamespace

import pytest

from baleen_core.message.header import split
from baleen_core.store.models import ModelStore
from rigs.daemon import Daemon
from rigs.dovecot import MAIL_USER, Dovecot
from rigs.mta import HELO
from rigs.postfix import Postfix
from rigs.prometheus import Prometheus
from tests import samples
from tests.feedback.scene import Scene, eventually, letter

USER = "user@example.test"
REPORTED = 'baleen_false_positive_ratio{source="reported"}'
CLIENT = "203.0.113.4"
RECEIVED = f"Received: from {HELO} ([{CLIENT}]) by mx.example.test\n".encode()
FRESH = range(1000, 1040)
PRIZES = ["a cash prize", "the jackpot", "a free bonus ticket", "an exclusive discount"]


def raffle(week):
    """The rowing club's weekly raffle: wanted, and in a spammer's words."""
    body = (
        f"Congratulations to our winner in week {week}!\n"
        f"Click to claim {PRIZES[week % 4]} in the lottery. Next time: {PRIZES[(week + 1) % 4]}.\n"
        "Urgent: limited offer! Cheap tickets, guaranteed prize, casino night, free bonus draw.\n"
        "Claim your cash now. Not a million, but our jackpot winner gets a replica Rolex.\n"
        "Riverside Rowing Club, Boathouse Lane. All profit goes to the junior crews.\n"
        "You get this as a member. Unsubscribe here.\n"
    )
    return samples.message(
        f"Rowing club lottery: winner of week {week}",
        body,
        sender="Riverside Rowing Club <raffle@rowing.example.com>",
        number=week,
        time=time.time(),
        headers="List-Id: <raffle.rowing.example.com>\n",
    )


def fill_mailbox(maildir):
    """Read mail in the inbox, and spam that the user filed in Junk before Baleen came."""
    for folder, write, count in (
        (maildir, samples.ham, 400),
        (maildir / ".Junk", samples.spam, 300),
    ):
        (folder / "cur").mkdir(parents=True)
        for number in range(count):
            arrival = samples.START + number * 240_000 // count
            (folder / "cur" / f"{arrival}.{number}.mx:2,S").write_bytes(RECEIVED + write(number))
    for path in [maildir.parent, *maildir.parent.rglob("*")]:
        os.chown(path, MAIL_USER, MAIL_USER)


@pytest.fixture
def site(open_path):
    scene = Scene(open_path, mail_users=[MAIL_USER])
    with contextlib.ExitStack() as stack:
        dovecot = stack.enter_context(Dovecot(scene.state_dir))
        fill_mailbox(dovecot.store / "user" / "Maildir")
        assert scene.run("train", "--mailboxes", dovecot.store).status == 0
        daemon = Daemon(None, scene.config.read_text(), state_dir=scene.state_dir)
        stack.enter_context(daemon)
        lmtp = {"virtual_transport": f"lmtp:unix:{dovecot.lmtp_socket}"}
        yield SimpleNamespace(
            scene=scene,
            dovecot=dovecot,
            daemon=daemon,
            postfix=stack.enter_context(Postfix([daemon.postfix_socket], lmtp)),
            prometheus=stack.enter_context(Prometheus([daemon.metrics_address])),
        )


def deliver(site, messages, user=USER):
    """Send mail by SMTP, and return how much of it Dovecot filed in Junk."""

    def counts():
        return site.dovecot.count(user, "INBOX"), site.dovecot.count(user, "Junk")

    inbox, junk = counts()
    for raw in messages:
        assert site.postfix.send(raw, recipients=[user], address=CLIENT).code == 250
    eventually(lambda: sum(counts()) == inbox + junk + len(messages))
    return counts()[1] - junk


def rescue_newest(site):
    with site.dovecot.client(USER) as client:
        client.select("Junk")
        raw = client.fetch("*", "(RFC822)")[1][0][1]
        assert client.xatom("MOVE", "*", "INBOX")[0] == "OK"
    return dict(split(raw)[0])


def test_a_rescue_raises_the_rate_and_retraining_mends_the_mistake(site):
    caught = deliver(site, [samples.spam(number) for number in FRESH], "other@example.test")
    assert caught >= 0.9 * len(FRESH)
    assert deliver(site, [samples.ham(number) for number in FRESH[:19]]) == 0
    assert deliver(site, [raffle(1)]) == 1
    assert deliver(site, [raffle(2)], "other@example.test") == 1
    eventually(lambda: site.prometheus.values("sum(baleen_messages_total)") == [61])
    assert site.prometheus.values(REPORTED) == []

    fields = rescue_newest(site)
    assert (
        fields[b"x-spam-flag"] == b"YES"
        and fields[b"x-baleen-id"]
        and b"week 1" in fields[b"subject"]
    )
    passed = 19 + len(FRESH) - caught
    eventually(lambda: site.prometheus.values(REPORTED) == [1 / (passed + 1)])

    retrained = site.scene.run("retrain")
    assert "Promoted" in retrained.out, retrained
    successor = ModelStore(site.scene.state_dir).current().manifest.id
    eventually(lambda: site.prometheus.values(f'baleen_model_info{{id="{successor}"}}'))

    assert deliver(site, [raffle(2)]) == 0
    assert deliver(site, [samples.spam(number) for number in FRESH]) >= caught - 1


def test_quarantined_mail_can_be_reported_and_released(scene):
    settings = 'action = "quarantine"\nreject_score = 6.0\n[ledger]\naudit_share = 0.0'
    with (
        Daemon(None, settings, state_dir=scene.state_dir) as daemon,
        Postfix([daemon.postfix_socket]) as postfix,
    ):
        postfix.send(letter("money for the boat"), address=CLIENT)
        (held,) = postfix.queued()
        assert held["queue_name"] == "hold"
        raw = postfix.run("postcat", "-bhq", held["queue_id"]).encode()
        scene.report(raw, "ham", "admin", "--whole")
        postfix.run("postsuper", "-H", held["queue_id"])
        postfix.run("postqueue", "-i", held["queue_id"])
        assert b"money for the boat" in postfix.take()
        total = scene.status()["total"]
    assert (total["quarantined"], total["rescued"]) == (1, 1)
