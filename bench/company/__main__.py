"""Live through a company's mail with careless users, and count the verdicts that memory changed.

    python -m bench.company [--days N] [--seed N] [--model FILE] [--release CHECKOUT]

Real daemons judge the same mail, with a private resolver and a clock that jumps to each day. Users
report and answer at the end of the day. Nothing is retrained, so all that changes is memory's work.
"""

import argparse
import contextlib
import os
import random
import re
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from baleen_core.model.score import JUNKING
from baleen_core.store.ledger.flushing import flush
from baleen_core.store.spool import Spool
from baleen_core.verdict_fields import ID, STATUS
from baleen_trainer.admin.doctor.milter_client import Envelope
from bench.company import mail
from bench.company.mail import Company, Letter
from rigs import ServerError, Unavailable
from rigs.clock import Clock
from rigs.daemon import Daemon
from rigs.unbound import Unbound, txt

SLIPS = 1 / 500  # of the wanted mail in an inbox, which its user junks by mistake
CORRECTED = 0.5  # of the wrong verdicts, either way
RELEASE_SECONDS = 2  # for the notes of a release that can't be asked to write them
SETTINGS = f'local_domains = ["{mail.DOMAIN}"]\nworkers = 1\ndns.timeout = 20'


class Fate(NamedTuple):
    kind: str
    wanted: bool
    junked: bool
    reason: str


class Site:
    def __init__(self, daemon: Daemon) -> None:
        self.daemon, self.spool = daemon, Spool(daemon.state_dir)
        self.fates: Counter[Fate] = Counter()
        self.slips = 0
        self._reports: list[tuple[bytes, bool, str]] = []
        self._answers: list[Letter] = []

    def deliver(self, letter: Letter, number: int, luck: float, answered: bool) -> None:
        """`luck` is uniform in [0, 1), and the same at every site."""
        raw, sender = letter.raw(number), letter.envelope or letter.address
        with self.daemon.client(letter.client()) as client:
            outcome = client.scan(raw, Envelope(sender.encode(), [letter.user.encode()], {}, "Q"))
        if not (status := re.match(r"(Yes|No).*reason=(\S+)", outcome.header(STATUS) or "", re.S)):
            raise ServerError("a message got no verdict")
        junked = status[1] == "Yes"
        self.fates[Fate(letter.kind, letter.wanted, junked, status[2])] += 1
        mistaken = junked == letter.wanted
        slipped = letter.wanted and not junked and luck < SLIPS
        self.slips += slipped
        reported = slipped or (mistaken and luck < CORRECTED)
        if reported:
            delivered = f"{ID}: {outcome.header(ID)}\n".encode() + raw
            self._reports.append((delivered, not junked, letter.user))
        if answered and junked == reported:  # It lies in the inbox.
            self._answers.append(letter)

    def end_day(self) -> None:
        for letter in self._answers:
            raw = f"From: {letter.user}\nTo: {letter.address}\nSubject: Re: that\n\nThanks.\n"
            login = {"{auth_authen}": letter.user}
            envelope = Envelope(letter.user.encode(), [letter.address.encode()], login, "Q")
            with self.daemon.client() as client:
                client.scan(raw.encode(), envelope)
        for delivered, spam, user in self._reports:
            self.spool.drop(delivered, spam=spam, reporter=user)
        self._answers, self._reports = [], []

    def wait_for_reports(self) -> None:
        if not flush(self.daemon.state_dir):
            time.sleep(RELEASE_SECONDS)
        self.daemon.wait_for(lambda: not self.spool.waiting(), "it took the reports")


def live(sites: list[Site], clock: Clock, days: int, seed: int) -> None:
    company, chance, number = Company(seed), random.Random(f"users {seed}"), 0
    for day in range(days):
        clock.set_day(day)
        for letter in company.day(day):
            number, luck = number + 1, chance.random()
            answered = letter.kind in ("personal", "stranger") and chance.random() < mail.ANSWERED
            for site in sites:
                site.deliver(letter, number, luck, answered)
        for site in sites:
            site.end_day()
        for site in sites:
            site.wait_for_reports()


def describe(name: str, site: Site) -> None:
    print(f"\n{name}: users junked {site.slips:,} wanted messages by mistake")
    for wanted, title in ((True, "wanted"), (False, "unwanted")):
        fates = {fate: count for fate, count in site.fates.items() if fate.wanted == wanted}
        changed = {fate: count for fate, count in fates.items() if fate.reason != "score"}
        total, junked = sum(fates.values()), sum(n for f, n in fates.items() if f.junked)
        added = sum(count if fate.junked else -count for fate, count in changed.items())
        by_reports = sum(count for fate, count in changed.items() if fate.reason in JUNKING)
        print(
            f"  {total:,} {title}: {junked - added:,} junked by the model alone, {junked:,} with "
            f"memory ({100 * added / total:+.3f} points); reports junked {by_reports:,} "
            f"({100 * by_reports / total:.3f} points)"
        )
        for fate, count in sorted(changed.items()):
            print(f"    {count:6,} {fate.kind} {('passed', 'junked')[fate.junked]}: {fate.reason}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure what memory adds at a careless site.")
    parser.add_argument("--days", type=int, default=60, metavar="N")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--model", type=Path, metavar="FILE", help="default: each one's starter")
    parser.add_argument("--release", type=Path, metavar="CHECKOUT", help="built, to compare with")
    args = parser.parse_args()
    codes = {"this checkout": ""}
    if args.release:
        parts = (str(args.release / part) for part in ("core", "milter", "trainer"))
        codes[str(args.release)] = os.pathsep.join(parts)
    policies = (f"v=spf1 ip4:{mail.PROVEN_NETWORKS} -all", "v=DMARC1; p=reject")
    records = [txt(zone, policy) for zone in mail.ZONES for policy in policies]
    with contextlib.ExitStack() as stack:
        clock = Clock(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        stack.enter_context(mock.patch("time.time", clock.time))
        dns = stack.enter_context(Unbound(records, dict.fromkeys(mail.ZONES, "redirect")))
        daemons = {
            name: Daemon(args.model, SETTINGS, dns=dns.port, environment=clock.environment(code))
            for name, code in codes.items()
        }
        sites = {name: Site(stack.enter_context(daemon)) for name, daemon in daemons.items()}
        live(list(sites.values()), clock, args.days, args.seed)
        for name, site in sites.items():
            describe(name, site)
            if errors := site.daemon.metric("baleen_errors_total"):
                raise ServerError(f"the daemon counted {errors:.0f} errors")


if __name__ == "__main__":
    try:
        main()
    except (Unavailable, ServerError) as error:
        raise SystemExit(f"bench.company: {error}") from error
