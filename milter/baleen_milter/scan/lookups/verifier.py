"""What a worker keeps from one message's lookups to the next: the cache, and whom to believe."""

from functools import partial

from baleen_core import dns_lists
from baleen_core.settings import Dns
from baleen_milter.scan.counters import RESOLVER, Counters
from baleen_milter.scan.lookups import health
from baleen_milter.scan.lookups.resolver import Resolver, wait
from baleen_milter.scan.lookups.zones import Zone


class Verifier:
    """Making one starts the tests of the resolver and the lists."""

    def __init__(self, settings: Dns, counters: Counters) -> None:
        self.settings = settings
        self.counters = counters
        self.resolver = Resolver(settings, counters)
        self.honesty = health.honesty(self.resolver, self._publish)
        self.zones = [
            Zone(dns_lists.parse(entry), self.resolver, partial(counters.set_up, place))
            for place, entry in enumerate(settings.lists)
        ]
        for place in (RESOLVER, *range(len(self.zones))):
            counters.set_up(place, None)
        self.test()

    def test(self) -> None:
        """Start the tests that are due."""
        self.honesty.outcome()
        for zone in self.zones:
            for probe in zone.probes.values():
                probe.outcome()

    def is_believed(self, deadline: float) -> bool:
        """False while the resolver is known to lie. Only its first test is waited for."""
        if not self.honesty.has_run:
            wait(self.honesty.outcome(), deadline)
        return self.honesty.passed is not False

    def _publish(self) -> None:
        self.counters.set_up(RESOLVER, bool(self.honesty.passed))
