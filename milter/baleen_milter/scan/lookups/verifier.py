"""What a worker keeps from one message's lookups to the next: the cache, and whom to believe."""

from functools import partial

from baleen_core.settings import Dns, dns_lists
from baleen_milter.scan.counters import RESOLVER, Counters
from baleen_milter.scan.lookups import health
from baleen_milter.scan.lookups.resolver import Resolver, wait
from baleen_milter.scan.lookups.zones import Zone

SUSPECT_DENIALS = 20  # in a row, from a resolver that denies the root too


class Verifier:
    """The resolver and the lists that all inquiries share. Making one starts their tests."""

    def __init__(self, settings: Dns, counters: Counters) -> None:
        self.settings = settings
        self.counters = counters
        self.resolver = Resolver(settings, counters)
        self._honesty = health.honesty(self.resolver, self._publish)
        self._root = health.knows_root(self.resolver)
        self.zones = [
            Zone(dns_lists.parse(entry), self.resolver, partial(counters.set_up, place))
            for place, entry in enumerate(settings.lists)
        ]
        for place in (RESOLVER, *range(len(self.zones))):
            counters.set_up(place, None)
        self.test()

    def test(self) -> None:
        """Start the tests that are due."""
        self._honesty.outcome()
        self._root.outcome()
        for zone in self.zones:
            for probe in zone.probes.values():
                probe.outcome()

    def is_believed(self, deadline: float) -> bool:
        """False while the resolver is known to lie. Only its first test is waited for."""
        if not self._honesty.has_run:
            wait(self._honesty.outcome(), deadline)
        self._publish()
        return self._honesty.passed is not False and not self._denies_everything()

    def _denies_everything(self) -> bool:
        return self._root.passed is False and self.resolver.denials >= SUSPECT_DENIALS

    def _publish(self) -> None:
        self.counters.set_up(RESOLVER, bool(self._honesty.passed) and not self._denies_everything())
