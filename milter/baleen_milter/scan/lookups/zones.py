"""Asking one DNS list about clients and links (RFC 5782).

A list is believed only while it passes its test points. A refusal is never a listing: it counts
as a failed test, and the list is left alone until the next.
"""

import ipaddress
from collections.abc import Callable, Iterable
from typing import NamedTuple

from baleen_core.sender.domains import owner_of
from baleen_core.sender.facts import Listing
from baleen_core.settings.dns_lists import KINDS, DnsList
from baleen_milter.scan.lookups.health import Outcome, Probe
from baleen_milter.scan.lookups.resolver import Answer, Records, Resolver, wait

REFUSALS = ("127.0.0.1", "127.0.0.255", "127.0.1.255")
DNSWL_SPECIAL = "127.0.10."  # A refusal, except at the test point.


class Question(NamedTuple):
    answer: Answer
    probe: Probe
    tested: Outcome
    meaning: Callable[[int, int], Listing | None]
    refusals: tuple[str, ...]  # how the list's own ones start

    def listings(self, deadline: float) -> Iterable[Listing]:
        addresses = wait(self.answer, deadline) or ()
        if any(_refuses(one) or one.startswith(self.refusals) for one in addresses):
            self.probe.fail()
        elif addresses and wait(self.tested, deadline) and self.probe.passed:
            codes = (map(int, address.split(".")[2:]) for address in addresses)
            return [listing for code in codes if (listing := self.meaning(*code))]
        return ()


class Zone:
    """One DNS list. `publish` is told whether the list is in use, each time that is tested."""

    def __init__(self, spec: DnsList, resolver: Resolver, publish: Callable[[bool], None]) -> None:
        self._spec = spec
        self._resolver = resolver
        self._publish = publish
        self._refusals = (DNSWL_SPECIAL,) if spec.kind is KINDS["dnswl"] else ()
        self.probes: dict[str, Probe] = {}
        if spec.kind.client:
            self.probes["4"] = self.probes["6"] = self._probe(["2.0.0.127"], "1.0.0.127")
            if not spec.kind.zone:  # A list of IPv4 alone can take the digits of IPv6 for its own.
                listed, unlisted = (f"{last}.0.0.0.0.0.f.7{'.f' * 4}{'.0' * 20}" for last in "21")
                self.probes["6"] = self._probe([listed], unlisted)
        if spec.kind.link:
            self.probes["link"] = self._probe(spec.kind.test_domains, "invalid")

    def about_client(self, client: str) -> list[Question]:
        address = ipaddress.ip_address(client)
        address = getattr(address, "ipv4_mapped", None) or address
        name = address.reverse_pointer.rsplit(".", 2)[0]
        return self._ask(str(address.version), [name], self._spec.kind.client)

    def about_links(self, hosts: list[str]) -> list[Question]:
        names = hosts if self._spec.kind.by_host else map(owner_of, hosts)
        return self._ask("link", dict.fromkeys(names), self._spec.kind.link)

    def _ask(
        self,
        subject: str,
        names: Iterable[str],
        meaning: Callable[[int, int], Listing | None] | None,
    ) -> list[Question]:
        if meaning is None:
            return []
        probe = self.probes[subject]
        tested = probe.outcome()
        if probe.has_run and not probe.passed:
            return []
        answers = (self._resolver.ask(f"{name}.{self._spec.zone}", "A") for name in names)
        return [Question(answer, probe, tested, meaning, self._refusals) for answer in answers]

    def _probe(self, listed: Iterable[str], unlisted: str) -> Probe:
        questions = [(f"{name}.{self._spec.zone}", "A") for name in (unlisted, *listed)]
        return Probe(self._resolver, questions, _passes, self._tested)

    def _tested(self) -> None:
        self._publish(any(probe.passed for probe in self.probes.values()))


def _refuses(address: str) -> bool:
    """Whether an answer is a refusal, and no listing.

    An address outside 127/8 comes from a resolver that lies, or a zone that has expired.
    """
    return address in REFUSALS or address.startswith("127.255.") or not address.startswith("127.")


def _passes(answers: list[Records | None]) -> bool | None:
    unlisted, *listed = answers
    if unlisted == () and any(found and not any(map(_refuses, found)) for found in listed):
        return True
    return None if None in answers and not unlisted else False
