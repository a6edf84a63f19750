"""What reports do over the days, through real Postfix, across two hosts.

Each story is a generator, and yields the day on which it goes on, once memory has caught up. They
share one site and one clock, and wait together, so each has its own users, senders and texts.
"""

import contextlib
import json
import random
import subprocess
from unittest import mock

import dkim
import numpy as np
import pytest
from msgspec.structs import replace

from baleen_core.memory.reader import Recall
from baleen_core.memory.traits import PROVEN, Traits, person
from baleen_core.model.classifiers.linear import Linear
from baleen_core.model.model import Model
from baleen_core.store.ledger import schema
from rigs.clock import Clock
from rigs.daemon import Daemon
from rigs.mta import on_the_wire
from rigs.postfix import Postfix
from rigs.postgresql import PostgreSQL
from rigs.unbound import Unbound, txt
from tests import samples
from tests.feedback.scene import Scene, eventually, open_folder, tiny_model
from tests.milter.driving import reason, values
from tests.sender.zones import all_records, case

NAMED, ELSEWHERE, FORGER = "203.0.113.4", "198.51.100.9", "192.0.2.99"
PROVEN_DOMAINS = "code.example one.example two.example three.example customer.example".split()
PROVEN_DOMAINS += "client.example talk.example shop.example ads.example bank.example".split()
PROVEN_DOMAINS += "gmail.com paypal.com news.example friend.example".split()
# The model finds a text doubtful, unless it has one of these.
WANTED, SPAM = " meeting" * 3, " free" * 3
PASSED, JUNKED = ("No", "score"), ("Yes", "score")
REPORTED, CAMPAIGN, RESCUED = ("Yes", "reported"), ("Yes", "campaign"), ("No", "rescued")
STORIES = []


def story(function):
    STORIES.append(function)
    return function


def model():
    manifest = tiny_model().manifest
    manifest = replace(manifest, columns=("word_freq_free", "word_freq_meeting"))
    return Model(manifest, Linear(np.array([2.0, -2.0]), -2.0), {}, np.zeros(2))


def address(user):
    return f"{user}@example.test"


def text(seed):
    return " ".join(random.Random(str(seed)).choices(samples.COMMON, k=60))


def outcome(raw):
    return values(raw, "X-Spam")[0], reason(raw)


class Site:
    """Reports and users' own mail reach the first host, and other mail the last."""

    def __init__(self, scenes, daemons, servers, key):
        self.scenes, self.daemons, self.servers, self.key = scenes, daemons, servers, key
        self._count = 0

    def take(self, raw, sender, users, client):
        self.servers[-1].send(raw, sender, list(map(address, users.split())), address=client)
        copies = [self.servers[-1].take() for _ in users.split()]
        return copies[0]

    def mail(self, sender, users, body=None, *, client=NAMED, fields="", envelope="", sign=False):
        self._count += 1
        raw = f"From: {sender}\nSubject: Hello\nMessage-ID: <{self._count}@sender.example>\n"
        raw = f"{raw}{fields}\n{body or text(self._count)}\n".encode()
        author = sender.rpartition("<")[2].rstrip(">")
        if sign:
            field = dkim.sign(on_the_wire(raw), b"s", author.partition("@")[2].encode(), self.key)
            raw = field.replace(b"\r\n", b"\n") + raw
        return self.take(raw, envelope or author, users, client)

    def verdict(self, *arguments, **options):
        return outcome(self.mail(*arguments, **options))

    def case(self, name, user):
        raw, envelope, _ = case(name)
        return self.take(raw, envelope["sender"], user, envelope["address"])

    def write(self, user, to, fields="Subject: Hello\n"):
        raw = f"From: {address(user)}\n{fields}\nHello\n".encode()
        assert self.servers[0].send(raw, address(user), [to], login=user).code == 250

    def report(self, raw, user, label="spam"):
        self.scenes[0].report(raw, label, "" if user == "root" else address(user))

    def run(self, *arguments):
        ran = self.scenes[0].run(*arguments)
        assert ran.status == 0, ran.err
        return ran.out

    def listed(self, name):
        found = map(json.loads, self.run("memory", "--json", name).splitlines())
        return {(one["action"], one["scope"], one["user"].partition("@")[0]) for one in found}

    def catch_up(self):
        """Wait until the last host has a note from each host, made after all the reports."""
        self.scenes[0].status()
        for server in self.servers:
            self._count += 1
            marker = f"{self._count}@marker.example"
            server.send(b"From: m@example.test\n\n.\n", "m@example.test", [marker], login="m")
        markers = [f"{self._count - n}@marker.example" for n in range(len(self.servers))]
        memory = Recall(self.scenes[-1].state_dir)
        for marker in markers:
            traits = Traits(*person(marker), PROVEN, b"", True, False, (), ())
            eventually(lambda: (held := memory.recall(traits, [])) and held.written_to)  # noqa: B023


@story
def a_scam_from_a_payment_service_junks_its_copies_and_no_receipt(site):
    for user in ("bob", "bea"):
        site.report(site.case("shared-sender-1-scam-invoice", user), user)
    site.report(site.mail("Sam <sam@paypal.com>", "bob", text("scam")), "bob")
    yield 0
    assert outcome(site.case("shared-sender-1-scam-invoice", "bob")) == REPORTED
    assert outcome(site.case("shared-sender-1-scam-invoice", "ben")) == CAMPAIGN
    for user in ("bob", "bea", "ben"):
        assert outcome(site.case("shared-sender-2-genuine-receipt", user)) == PASSED
    assert site.verdict("Sam <sam@paypal.com>", "bob") == PASSED
    assert site.verdict("Sam <sam@paypal.com>", "bob", text("scam")) == REPORTED
    assert {("junk", "copies", "bob"), ("points", "copies", "everyone")} < site.listed(
        "pay.example"
    )


@story
def four_spam_mentions_cost_nobody_a_code_hosts_notices(site):
    def notice(name, user):
        fields = "List-Id: <repo.code.example>\nList-Unsubscribe: <https://code.example/mute>\n"
        return site.mail(f"{name} <git@code.example>", user, fields=fields)

    users = ["cal", "cat", "cid", "cy"]
    for day in (0, 1):
        notice("Pat", " ".join(users))
        yield day + 1
    notice("Pat", " ".join(users))
    for number, user in enumerate(users):
        yield 2 + 90 * number
        site.report(notice(f"Spammer {number}", user), user)
    yield 272
    assert {outcome(notice("Pat", user)) for user in [*users, "col"]} == {PASSED}


@story
def two_junked_password_resets_junk_no_third(site):
    def reset(name, user, tone=WANTED):
        body = f"{text('reset')}{tone} at {name}.example"
        return site.mail(f"{name} <hello@{name}.example>", user, body)

    site.report(reset("one", "dan"), "dan")
    site.report(reset("two", "dee"), "dee")
    yield 0
    assert {outcome(reset("three", user)) for user in ("dan", "dee", "don")} == {PASSED}
    assert outcome(reset("three", "don", tone="")) == CAMPAIGN
    site.run("forget", "three.example")
    yield 0
    assert outcome(reset("three", "don", tone="")) == PASSED


@story
def writing_to_a_customer_undoes_a_slip_and_its_false_positive_is_counted(site):
    her = "eva@customer.example"
    site.report(site.mail(her, "ed", text("order")), "ed")
    yield 0
    lost = site.mail(her, "ed")
    assert (outcome(lost), site.listed(her)) == (
        REPORTED,
        {("junk", "sender", "ed"), ("points", "sender", "everyone"), ("points", "others", "ed")},
    )
    site.write("ed", her)
    yield 0
    assert site.verdict(her, "ed") == site.verdict(her, "ed", text("order")) == PASSED
    assert ("junk", "sender", "ed") not in site.listed(her)
    yield 3  # No other story reports on this day.
    before = site.scenes[0].status()
    site.report(lost, "ed", "ham")
    after = site.scenes[0].status()
    assert after["total"]["rescued"] == before["total"]["rescued"] + 1
    rate = after["total"]["reported_false_positive_ratio"]["value"]
    assert rate > before["total"]["reported_false_positive_ratio"]["value"]
    assert after["memory"]["reported_wrong"] == before["memory"]["reported_wrong"] + 1
    daemon = site.daemons[0]
    eventually(lambda: daemon.metric("baleen_window_memory_mistakes", to="spam") == 1)
    assert daemon.metric("baleen_false_positive_ratio", source="reported") == pytest.approx(rate)


@story
def an_exported_junk_folder_only_teaches(site):
    stray = "fay@client.example"
    junk = [
        site.mail(stray, "flo", text("stray")),
        site.mail("x@junk.example", "flo", text(1) + SPAM),
    ]
    site.run("report", "--spam", samples.write_folder(site.scenes[0].state_dir.parent / "j", junk))
    yield 0
    assert site.verdict(stray, "flo") == site.verdict(stray, "fin", text("stray")) == PASSED
    assert sum(stray.encode() in one.raw for one in site.scenes[0].learned()) == 1
    site.report(junk[0], "root")
    yield 0
    assert site.verdict(stray, "fin", text("other") + WANTED) == CAMPAIGN


@story
def a_post_an_unsubscribe_and_an_automatic_reply_earn_no_credit(site):
    site.write("gil", "all@talk.example", "Message-ID: <post@example.test>\n")
    site.write("gil", "offers@shop.example", "Subject: unsubscribe\n")
    site.write("gil", "deals@shop.example", "Subject: 7f3a\n")
    site.write("gil", "sales@shop.example", "X-Auto-Response-Suppress: All\n")
    site.write("gil", "gwen@friend.example")
    yield 0
    pitch = text("pitch") + " free"
    listed = "List-Post: <mailto:all@talk.example>\nIn-Reply-To: <post@example.test>\n"
    assert site.verdict("Al via Talk <all@talk.example>", "gus", pitch, fields=listed) == JUNKED
    leave = "List-Unsubscribe: <mailto:deals@shop.example?subject=7f3a>\n"
    assert site.verdict("deals@shop.example", "gus", pitch, fields=leave) == JUNKED
    assert site.verdict("offers@shop.example", "gus", pitch) == JUNKED
    assert site.verdict("sales@shop.example", "gus", pitch) == JUNKED
    assert site.verdict("gwen@friend.example", "gus", pitch) == ("No", "history")


@story
def one_rescue_does_not_silence_the_other_recipients_and_root(site):
    spammer, everybody = "hi@ads.example", "hal hana hugo"
    spam = site.mail(spammer, everybody)
    for user in ("hana", "hugo", "root"):
        site.report(spam, user)
    site.report(spam, "hal", "ham")
    yield 0
    assert site.verdict(spammer, everybody) == site.verdict(spammer, "hope") == CAMPAIGN
    assert site.verdict(spammer, "hana") == REPORTED
    assert site.verdict(spammer, "hal", text(2) + SPAM) == RESCUED


@story
def a_list_that_the_user_never_kept_is_junked_for_that_user(site):
    post = {"fields": "List-Post: <mailto:g7@groups.example>\n", "envelope": "g7@groups.example"}
    for day in (0, 1, 2):
        site.mail("pat@member.example", "ivy", client="192.0.2.4", **post)
        yield day + 1
    yield 92
    for user in ("ian", "ivy"):
        for name in ("group-flood-1", "group-flood-2"):
            site.report(site.case(name, user), user)
    yield 92
    assert outcome(site.case("group-flood-3", "ian")) == REPORTED
    assert {outcome(site.case("group-flood-3", user)) for user in ("ivy", "ida")} == {PASSED}
    assert ("junk", "sender", "ivy") not in site.listed(address("ivy"))
    assert ("junk", "list", "ian") in site.listed(address("ian"))
    site.run("forget", "help@firm0.example")
    yield 92
    assert outcome(site.case("group-flood-3", "ian")) == PASSED


@story
def a_proven_colleague_of_the_addressee_may_reply_but_not_at_a_free_provider(site):
    assert outcome(site.case("reply-from-colleague-of-addressee", "carol")) == JUNKED
    site.write("carol", "sales@example.org", "Message-ID: <q1@example.test>\n")
    site.write("carol", "jo@gmail.com", "Message-ID: <q2@example.test>\n")
    yield 0
    assert outcome(site.case("reply-from-colleague-of-addressee", "carol")) == ("No", "reply")
    for sender, number, client in (("eve@gmail.com", 2, NAMED), ("eve@example.org", 1, FORGER)):
        fields = f"In-Reply-To: <q{number}@example.test>\n"
        assert site.verdict(sender, "carol", text(3) + SPAM, fields=fields, client=client) == JUNKED


@story
def a_failure_of_dns_or_a_first_signature_costs_nothing(site):
    bank, notice = "Bank <alerts@bank.example>", f"{text('notice')} at bank.example"
    for user in ("kay", "kim", "root"):
        site.report(site.mail(bank, user, notice, client=FORGER), user)
    site.report(site.mail("bills@bank.example", "kay", text(4) + SPAM), "kay", "ham")
    site.report(site.mail("club@asigned.example", "kay", text(5) + SPAM), "kay", "ham")
    yield 0
    unchecked = {"envelope": "bounces@down.bank.example", "client": ELSEWHERE}
    true_notice = site.mail(bank, "kay", notice, **unchecked)
    assert b"temperror" in true_notice
    assert outcome(true_notice) == site.verdict(bank, "kay", notice) == PASSED
    assert site.verdict(bank, "kay", notice, client=FORGER) == REPORTED
    assert site.verdict("bills@bank.example", "kay", text(6) + SPAM, **unchecked) == RESCUED
    club = ("club@asigned.example", "kay", text(7) + SPAM)
    assert site.verdict(*club, client=ELSEWHERE, sign=True) == RESCUED
    assert site.verdict(*club, client=ELSEWHERE) == JUNKED


@story
def forget_works_once_the_text_has_expired(site):
    raw = site.mail("leo@gone.example", "liz", text("gone"))
    site.report(raw, "liz")
    yield 0
    with site.scenes[0].database() as database, database.writing() as connection:
        connection.execute(schema.mail.delete().where(schema.mail.c.raw == raw))
    assert all(b"leo@" not in one.raw for one in site.scenes[0].learned())
    assert site.verdict("lou@other.example", "liz", text("gone")) == REPORTED
    assert ("junk", "sender", "liz") in site.listed("leo@gone.example")
    assert "Forgot" in site.run("forget", "leo@gone.example")
    yield 0
    for sender in ("leo@gone.example", "lou@other.example"):
        assert site.verdict(sender, "liz", text("gone")) == PASSED
    assert not site.listed("gone.example")


@story
def a_campaign_from_rotating_signed_domains_stops_at_its_second_report(site):
    def copy(name, user, tone=""):
        body = f"{text('campaign')}{tone} ref {name}"
        return site.mail(f"{name} <hi@{name}signed.example>", user, body, sign=True)

    first = copy("b", "max")
    assert b"dkim=pass" in first
    site.report(first, "max")
    yield 0
    second = copy("c", "meg")
    assert outcome(second) == PASSED
    site.report(second, "meg")
    yield 0
    assert outcome(copy("d", "mo")) == CAMPAIGN
    assert outcome(copy("e", "mo", WANTED)) == PASSED
    yield 92
    assert outcome(copy("f", "mo")) == PASSED


def signing_key():
    key = subprocess.check_output(["openssl", "genrsa", "1024"], stderr=subprocess.DEVNULL)
    pem = subprocess.check_output(["openssl", "pkey", "-pubout"], input=key).decode()
    return key, "".join(pem.splitlines()[1:-1])


@contextlib.contextmanager
def running():
    key, public = signing_key()
    records = [txt(domain, f"v=spf1 ip4:{NAMED} -all") for domain in PROVEN_DOMAINS]
    records += [txt(f"s._domainkey.{n}signed.example", f"v=DKIM1; p={public}") for n in "abcdef"]
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(open_folder())
        clock = Clock(folder)
        stack.enter_context(mock.patch("time.time", clock.time))
        dns = stack.enter_context(Unbound(all_records() + records, {"down.bank.example": "refuse"}))
        url = stack.enter_context(PostgreSQL()).empty_database()
        scenes, daemons, servers = [Scene(folder / name, url) for name in "ab"], [], []
        model().save(folder / "model")
        for scene in scenes:
            settings = 'local_domains = ["example.test"]\nworkers = 1\ndns.timeout = 20\n'
            daemon = Daemon(
                folder / "model",
                settings + scene.config.read_text(),
                state_dir=scene.state_dir,
                dns=dns.port,
                environment=clock.environment(),
            )
            daemons.append(stack.enter_context(daemon))
            servers.append(stack.enter_context(Postfix([daemon.postfix_socket])))
        yield Site(scenes, daemons, servers, key), clock


@pytest.fixture(scope="module")
def endings():
    """For each story, the exception that ended it, or None."""
    with running() as (site, clock):
        stories = {one: one(site) for one in STORIES}
        due, ended, today = dict.fromkeys(STORIES, 0), {}, 0
        while due:
            if (day := min(due.values())) > today:
                clock.set_day(today := day)
            for one in [one for one in due if due[one] == today]:
                try:
                    due[one] = next(stories[one])
                except Exception as error:  # noqa: BLE001
                    ended[one] = None if isinstance(error, StopIteration) else error
                    del due[one]
            site.catch_up()
    return ended


@pytest.mark.parametrize("one", STORIES, ids=lambda one: one.__name__)
def test_story(endings, one):
    if error := endings[one]:
        raise error
