"""The company's mail, day by day. The texts are real, and the senders and recipients made up."""

import random
from collections import defaultdict
from collections.abc import Iterator
from email.header import Header
from pathlib import Path
from typing import NamedTuple

from baleen_core.message import parse
from bench import streams

DOMAIN = "example.test"
USERS = [f"user{number}@{DOMAIN}" for number in range(25)]
PROVEN_NETWORKS = "198.18.0.0/15"  # Every domain under ZONES names these, and has p=reject.
ZONES = ("example", "gmail.com", "paypal.com")
# Of each kind in a day. A post and a newsletter go to several users, and so does a campaign.
DAILY = {"personal": 130, "stranger": 15, "post": 12, "receipt": 30, "code": 60, "stock": 15}
NEWSLETTERS, ISSUE_DAYS, READERS = 30, 5, 6
CAMPAIGNS, PESTS = 12, 2  # that start each day
TIRING = 0.01  # the chance at each issue that a reader has had enough of a newsletter
ANSWERED = 0.4  # the share of personal mail that its recipient answers
TEXT_LETTERS = 3000

RECEIPT = """Hello {user},

You sent a payment of {amount} EUR to {name}. It may take a few moments for this transaction to
appear in your account. Transaction ID: {number}. If you have a question about this payment, open
the Resolution Center within 180 days. Please do not reply to this email, as this mailbox is not
monitored. To get in touch with us, click Help and Contact on any page of our site."""
CODE_FOOTER = "\n--\nReply to this email directly or view it on CodeHost. You are subscribed to it."


class Text(NamedTuple):
    subject: str
    body: str


class Letter(NamedTuple):
    kind: str
    wanted: bool
    user: str
    name: str
    address: str
    text: Text
    fields: str = ""
    envelope: str = ""  # if it is not `address`
    proven: bool = True

    def client(self) -> str:
        """Each domain that can be proven has a network of its own."""
        chance = random.Random((self.envelope or self.address).partition("@")[2])
        start = f"198.{chance.choice([18, 19])}" if self.proven else f"45.{chance.randrange(256)}"
        return f"{start}.{chance.randrange(256)}.25"

    def raw(self, number: int) -> bytes:
        subject = Header(self.text.subject[:200], "utf-8", maxlinelen=900).encode()
        subject = self.text.subject[:200] if self.text.subject.isascii() else subject
        return (
            f"From: {self.name} <{self.address}>\nTo: {self.user}\nSubject: {subject}\n"
            f"Date: Mon, 02 Jun 2025 10:00:00 +0000\nMIME-Version: 1.0\n"
            f"Message-ID: <{number}@{self.address.partition('@')[2]}>\n{self.fields}"
            f"Content-Type: text/plain; charset=utf-8\n\n{self.text.body}\n"
        ).encode(errors="replace")


def _read(*patterns: str) -> Iterator[tuple[str, Text]]:
    corpora: Path = streams.index_of("lists").parent.parent
    for path in sorted(p for pattern in patterns for p in corpora.glob(pattern) if p.is_file()):
        message = parse(path.read_bytes())
        if message.text.strip():
            yield message.sender, Text(message.subject, message.text[:TEXT_LETTERS])


class Company:
    def __init__(self, seed: int) -> None:
        self._chance = chance = random.Random(seed)
        self._ham = [text for _, text in _read("projects/ham/*", "lists/ham/**/*")]
        self._spam = [text for _, text in _read("scams/spam/*", "lists/spam/**/*")]
        self._stock = [text for _, text in _read("notices/ham/*-en-*")]
        by_sender = defaultdict(list)
        for sender, text in _read("newsletters/ham/*"):
            by_sender[sender].append(text)
        self._issues = sorted(by_sender.values(), key=len, reverse=True)[:NEWSLETTERS]
        self._readers = [dict.fromkeys(chance.sample(USERS, READERS), True) for _ in self._issues]
        self._contacts = [(self._person(), chance.choice(USERS)) for _ in range(300)]
        self._posters = [self._person() for _ in range(150)]
        self._members = [chance.sample(USERS, READERS) for _ in range(4)]
        self._later: defaultdict[int, list[Letter]] = defaultdict(list)

    def day(self, day: int) -> list[Letter]:
        chance = self._chance
        for _ in range(CAMPAIGNS):
            self._spread(day, self._campaign(), 3)
        for _ in range(PESTS):
            self._spread(day, self._pest(), 14)
        self._spread(day, self._abuse(), 3)
        letters = [*self._wanted(), *self._newsletters(day), *self._later.pop(day, [])]
        chance.shuffle(letters)
        return letters

    def _spread(self, day: int, letters: Iterator[Letter], days: int) -> None:
        for letter in letters:
            self._later[day + self._chance.randrange(days)].append(letter)

    def _word(self) -> str:
        sounds = [c + v for c in "bdfklmnprstv" for v in "aeiou"]
        return "".join(self._chance.choices(sounds, k=3))

    def _person(self) -> tuple[str, str]:
        first, last = self._word(), self._word()
        domain = "gmail.com" if self._chance.random() < 0.3 else f"{self._word()}.example"
        return f"{first} {last}".title(), f"{first}.{last}@{domain}"

    def _often_first(self, count: int) -> int:
        return int(count * self._chance.random() ** 2)

    def _wanted(self) -> Iterator[Letter]:
        chance = self._chance
        for kind in (kind for kind, count in DAILY.items() for _ in range(count)):
            user, text = chance.choice(USERS), chance.choice(self._ham)
            if kind == "personal":
                contact, user = self._contacts[self._often_first(len(self._contacts))]
                yield Letter(kind, True, user, *contact, text)
            elif kind == "stranger":
                yield Letter(kind, True, user, *self._person(), text)
            elif kind == "post":
                poster = self._posters[self._often_first(len(self._posters))]
                yield from self._post(poster, text, wanted=True)
            elif kind == "receipt":
                yield self._receipt(user, self._word().title(), "")
            elif kind == "code":
                yield self._mention(user, chance.choice(self._posters)[0], text, wanted=True)
            else:
                site = f"site{self._often_first(200)}"
                subject, body = (
                    part.replace("example.org", f"{site}.example").replace("Example", site.title())
                    for part in chance.choice(self._stock)
                )
                yield Letter(kind, True, user, site, f"hello@{site}.example", Text(subject, body))

    def _post(self, poster: tuple[str, str], text: Text, *, wanted: bool) -> Iterator[Letter]:
        number = self._chance.randrange(len(self._members))
        talk = f"talk{number}@lists.example"
        if number % 2:  # This list rewrites From.
            poster = f"{poster[0]} via Talk", talk
        fields = f"List-Id: <talk{number}.lists.example>\nList-Post: <mailto:{talk}>\n"
        for user in self._members[number]:
            envelope = f"bounces{number}@lists.example"
            yield Letter("post", wanted, user, *poster, text, fields, envelope, proven=True)

    def _receipt(self, user: str, name: str, scam: str) -> Letter:
        amount, number = self._chance.randrange(5, 900), self._chance.randrange(10**9)
        body = RECEIPT.format(user=user.partition("@")[0], amount=amount, name=name, number=number)
        text = Text(f"Your payment to {name}", f"{body}\n\n{scam}")
        return Letter("receipt", not scam, user, "PayPal", "service@paypal.com", text)

    def _mention(self, user: str, name: str, text: Text, *, wanted: bool) -> Letter:
        fields = (
            f"List-Id: <repo{self._chance.randrange(8)}.codehost.example>\n"
            "List-Unsubscribe: <https://codehost.example/mute>\n"
            f"In-Reply-To: <issue{self._chance.randrange(500)}@codehost.example>\n"
        )
        text = Text(text.subject, text.body + CODE_FOOTER)
        return Letter("code", wanted, user, name, "notifications@codehost.example", text, fields)

    def _newsletters(self, day: int) -> Iterator[Letter]:
        for number, (issues, readers) in enumerate(zip(self._issues, self._readers, strict=True)):
            if (day + number) % ISSUE_DAYS:
                continue
            text, domain = issues[day // ISSUE_DAYS % len(issues)], f"news{number}.example"
            sender, fields = f"info@{domain}", f"List-Unsubscribe: <https://{domain}/leave>\n"
            for user in readers:
                readers[user] &= self._chance.random() >= TIRING
                yield Letter("newsletter", readers[user], user, "The Team", sender, text, fields)

    def _campaign(self) -> Iterator[Letter]:
        """One text, from ever new senders. Half of the campaigns prove theirs."""
        chance = self._chance
        (subject, body), proven = chance.choice(self._spam), chance.random() < 0.5
        for user in chance.choices(USERS, k=1 + self._often_first(24)):
            name, address = self._person()
            address = address if proven else f"{self._word()}@{self._word()}{self._word()}.net"
            text = Text(subject, f"{body}\n\nRef {chance.randrange(10**6)}")
            yield Letter("campaign", False, user, name, address, text, proven=proven)

    def _pest(self) -> Iterator[Letter]:
        """One sender, who writes to a few users again and again in new words."""
        sender, users = self._person(), self._chance.sample(USERS, 3)
        for user in self._chance.choices(users, k=10):
            yield Letter("pest", False, user, *sender, self._chance.choice(self._spam))

    def _abuse(self) -> Iterator[Letter]:
        """Spam through the senders that wanted mail comes from."""
        chance, name = self._chance, self._word().title()
        scam, mention, post = chance.sample(self._spam, 3)
        for user in chance.choices(USERS, k=3):
            yield self._receipt(user, name, scam.body[:600])
            yield self._mention(user, name, mention, wanted=False)
        yield from self._post(self._person(), post, wanted=False)
