"""An administrator's day, through real Postfix and Dovecot."""

import contextlib
import os
import time
from types import SimpleNamespace

import pytest

from baleen_core.memory.table import NAME
from baleen_core.message.header import split
from baleen_core.store.ledger.flushing import flush
from baleen_core.store.models import ModelStore
from rigs.daemon import Daemon
from rigs.dovecot import MAIL_USER, Dovecot
from rigs.postfix import Postfix
from rigs.unbound import Unbound, txt
from tests import samples
from tests.feedback.scene import Scene, eventually, open_folder
from tests.feedback.test_loop import RECEIVED

SHOP, SHOP_TOO, FORGER = "203.0.113.4", "192.0.2.8", "198.51.100.9"
RECORDS = [txt("supplier.example", f"v=spf1 ip4:{SHOP} ip4:{SHOP_TOO} ~all")]
FEED = "digest@feed.example"


def address(name):
    return f"{name}@example.test"


def written(sender, number, words, headers=""):
    body = split(samples.written(words, number, domain="example.com"))[1].decode()
    return samples.message(
        "About that", body * 2, sender=sender, number=number, time=time.time(), headers=headers
    )


def spammy(sender, number, headers=""):
    return written(sender, number, samples.PITCH, headers)


def plain(sender, number):
    return written(sender, number, samples.WORK)


def feed(number):
    return written(FEED, number, samples.WORK[:20] + "rowing regatta tide oars crew".split() * 3)


def store_mail(folder, messages):
    (folder / "cur").mkdir(parents=True, exist_ok=True)
    for number, raw in enumerate(messages):
        (
            folder / "cur" / f"{int(time.time()) - samples.DAY * (9 - number % 9)}.{number}.old:2,S"
        ).write_bytes(raw)


@pytest.fixture(scope="module")
def site():
    with contextlib.ExitStack() as stack:
        folder, dns = stack.enter_context(open_folder()), stack.enter_context(Unbound(RECORDS))
        scene = Scene(folder / "host", mail_users=[MAIL_USER])
        dovecot = stack.enter_context(Dovecot(scene.state_dir))
        maildir = dovecot.store / "old" / "Maildir"
        sent = "From: old@example.test\nTo: {}\nMessage-ID: <{}@example.test>\n\nHello\n"
        store_mail(maildir / ".Sent", [sent.format("pen@pal.example", "sent").encode()])
        store_mail(maildir / ".Drafts", [sent.format("never@pal.example", "draft").encode()])
        store_mail(maildir / ".Feed", map(feed, range(12)))
        store_mail(maildir, (RECEIVED + plain(f"a@site{n}.example", n) for n in range(1000, 1400)))
        store_mail(
            maildir / ".Junk",
            (RECEIVED + spammy(f"a@site{n}.example", n) for n in range(1400, 1700)),
        )
        assert scene.run("train", "--mailboxes", dovecot.store).status == 0
        settings = {
            "virtual_transport": f"lmtp:unix:{dovecot.lmtp_socket}",
            "virtual_alias_maps": "inline:{invoices@example.test=ann@example.test}",
        }
        text = f'local_domains = ["example.test"]\n{scene.config.read_text()}'
        daemon = stack.enter_context(Daemon(None, text, state_dir=scene.state_dir, dns=dns.port))
        postfix = stack.enter_context(Postfix([daemon.postfix_socket], settings))
        yield SimpleNamespace(scene=scene, dovecot=dovecot, daemon=daemon, postfix=postfix)


def deliver(site, raw, user, to=None, client=SHOP):
    """Send a message, and give the folder that it reached and the reason for its verdict."""
    maildir = site.dovecot.store / user / "Maildir"
    before = set(maildir.glob("**/new/*"))
    sender = dict(split(raw)[0])[b"from"].decode()
    assert site.postfix.send(raw, sender, [address(to or user)], address=client).code == 250
    (path,) = eventually(lambda: set(maildir.glob("**/new/*")) - before)
    status = dict(split(path.read_bytes())[0])[b"x-spam-status"].decode()
    return "Junk" if ".Junk" in path.parts else "INBOX", status.split("reason=")[1].split()[0]


def test_a_rescued_supplier_passes_and_its_forger_does_not(site):
    supplier = "billing@supplier.example"
    assert deliver(site, spammy(supplier, 1), "ann", to="invoices") == ("Junk", "score")
    site.dovecot.move(address("ann"), "Junk", "INBOX")
    eventually(
        lambda: deliver(site, spammy(supplier, 2), "ann", "invoices") == ("INBOX", "rescued")
    )
    assert deliver(site, spammy(supplier, 3), "ann", client=SHOP_TOO) == ("INBOX", "rescued")
    assert deliver(site, spammy(supplier, 4), "ann", client=FORGER)[0] == "Junk"
    assert deliver(site, spammy(supplier, 5), "bob")[0] == "Junk"

    site.daemon.restart()
    assert deliver(site, spammy(supplier, 6), "ann") == ("INBOX", "rescued")
    eventually(lambda: site.scene.status()["memory"]["changed"] == 3)
    site.dovecot.move(address("ann"), "INBOX", "Junk")
    eventually(lambda: site.scene.status()["memory"]["reported_wrong"] == 3)
    eventually(lambda: site.daemon.metric("baleen_window_memory_mistakes", to="ham") == 3)
    eventually(lambda: deliver(site, plain(supplier, 7), "ann") == ("Junk", "reported"))


def test_reports_junk_a_plainly_wanted_text_only_for_their_reporters(site):
    def copy(number):
        return plain(f"x@host{number}.example", 50) + b"Your number is %d\n" % number

    for user in ("cat", "dan"):
        assert deliver(site, copy(len(user) + ord(user[0])), user) == ("INBOX", "score")
    site.dovecot.move(address("cat"), "INBOX", "Junk")
    eventually(lambda: deliver(site, copy(1), "cat", client=FORGER) == ("Junk", "reported"))
    assert deliver(site, copy(2), "eve", client=FORGER) == ("INBOX", "score")
    site.dovecot.move(address("dan"), "INBOX", "Junk")
    eventually(lambda: deliver(site, copy(3), "dan", client=FORGER) == ("Junk", "reported"))
    assert deliver(site, copy(4), "eve", client=FORGER) == ("INBOX", "score")
    assert deliver(site, plain("x@host9.example", 51), "dan") == ("INBOX", "score")

    assert "Forgot" in site.scene.run("forget", "host102.example").out
    eventually(lambda: deliver(site, copy(102), "cat") == ("INBOX", "score"))
    assert "Nothing known" in site.scene.run("forget", "nobody@nowhere.example").out


def test_a_true_reply_passes_and_a_stranger_who_quotes_its_id_does_not(site):
    question = b"From: fay@example.test\nMessage-ID: <q@example.test>\nSubject: price\n\nWell?\n"
    reply = site.postfix.send(question, address("fay"), ["rep@far.example"], login="fay")
    assert reply.code == 250
    quoting = "In-Reply-To: <q@example.test>\n"
    eventually(
        lambda: deliver(site, spammy("rep@far.example", 1, quoting), "fay") == ("INBOX", "reply")
    )
    assert deliver(site, spammy("eve@far.example", 2, quoting), "fay")[0] == "Junk"


def test_sent_folders_seed_the_correspondents_and_drafts_do_not(site):
    answer = spammy("pen@pal.example", 1, "References: <sent@example.test>\n")
    eventually(lambda: deliver(site, answer, "gus") == ("INBOX", "reply"))
    answer = spammy("never@pal.example", 2, "References: <draft@example.test>\n")
    assert deliver(site, answer, "gus")[0] == "Junk"


def test_one_users_dislike_of_a_feed_stays_that_users(site):
    assert {deliver(site, feed(100 + number), "hal")[0] for number in range(30)} == {"INBOX"}
    site.dovecot.move(address("hal"), "INBOX", "Junk")
    eventually(lambda: deliver(site, feed(200), "hal") == ("Junk", "reported"))
    assert site.scene.run("retrain").status == 0
    model = ModelStore(site.scene.state_dir).current().manifest.id
    eventually(lambda: site.daemon.metric("baleen_model_info", id=model))
    assert {deliver(site, feed(300 + number), "ida")[0] for number in range(10)} == {"INBOX"}
    assert deliver(site, feed(201), "hal")[0] == "Junk"


def test_no_address_is_stored_and_a_damaged_file_costs_no_verdict(site):
    state_dir = site.scene.state_dir
    assert b"supplier" not in (state_dir / NAME).read_bytes()
    (state_dir / "broken").write_bytes(os.urandom(1000))
    (state_dir / "broken").replace(state_dir / NAME)
    assert deliver(site, spammy("x@new.example", 1), "jon")[0] == "Junk"
    flush(state_dir)
    eventually(lambda: "memory starts afresh" in site.daemon.log())
