"""What a worker keeps from one message's lookups to the next: the caches, and whom to believe."""

import time
from functools import partial

from baleen_core.settings import dns_lists
from baleen_core.settings.dns import Dns
from baleen_milter.scan.counters import RESOLVER, Counters
from baleen_milter.scan.lookups import health
from baleen_milter.scan.lookups.resolver import Resolver
from baleen_milter.scan.lookups.spf_checks import SpfChecks
from baleen_milter.scan.lookups.zones import Zone

SUSPECT_DENIALS = 20  # in a row, from a resolver that denies the root too
DOUBT_SECONDS = 5  # between the tests that failed lookups bring on


class Verifier:
    """The resolver and the lists that all inquiries share. Making one starts their tests."""

    def __init__(self, settings: Dns, counters: Counters) -> None:
        self.settings = settings
        self.counters = counters
        self.resolver = Resolver(settings, counters)
        self.spf = SpfChecks(self.resolver, counters, settings.timeout)
        self._works = health.works(self.resolver, self._tested)
        self._root = health.knows_root(self.resolver)
        self._failures, self._next_doubt = 0, 0.0
        self._was_denying = False
        self.zones = [
            Zone(dns_lists.parse(entry), self.resolver, partial(counters.set_up, place))
            for place, entry in enumerate(settings.lists)
        ]
        for place in (RESOLVER, *range(len(self.zones))):
            counters.set_up(place, None)
        self.tend()

    def tend(self) -> float | None:
        """Start the tests that are due. Returns the seconds until a failed one is due again.

        Call it now and then, whether or not mail comes.
        A list that passed is tested again only when a message needs it, to spare its quota.
        """
        if self.resolver.failures != self._failures and time.monotonic() >= self._next_doubt:
            self._failures = self.resolver.failures
            self._next_doubt = time.monotonic() + DOUBT_SECONDS
            self._works.doubt()
        self.resolver.servers.look_for_recovery()
        self._works.outcome()
        self._root.outcome()
        probes = [self._works, *(probe for zone in self.zones for probe in zone.probes.values())]
        failing = [probe for probe in probes if not probe.passed]
        for probe in failing:
            probe.outcome()
        return min((probe.next_try(self.settings.timeout) for probe in failing), default=None)

    def is_believed(self, deadline: float) -> bool:
        """Whether the resolver isn't known to lie. Only its first test is waited for."""
        if self.resolver.failures != self._failures or not self._works.passed:
            self.tend()
        if not self._works.has_run:
            self.resolver.wait(self._works.outcome(), deadline)
        if (denying := self._denies_everything()) != self._was_denying:
            self._was_denying = denying
            self._publish()
        return self._works.passed is not False and not denying

    def _denies_everything(self) -> bool:
        return self._root.passed is False and self.resolver.denials >= SUSPECT_DENIALS

    def _tested(self) -> None:
        self.resolver.read_servers()
        self._publish()

    def _publish(self) -> None:
        self.counters.set_up(RESOLVER, bool(self._works.passed) and not self._denies_everything())
