"""Whether the resolver and each list can be believed, by questions whose answers are known.

The questions are repeated as mail arrives, and the outcome is published for the metrics.
"""

import itertools
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future

from baleen_milter.scan.lookups.resolver import Answer, Records, Resolver

TRUSTED_SECONDS = 300
RETRY_SECONDS = 30  # after a test that got no answer
NOWHERE = "baleen-probe.invalid"  # RFC 6761: no such name can exist.

Outcome = Future[bool | None]  # None if the test got no answer


class Probe:
    """A test that is repeated. `judge` is given the answers, in the order of the questions."""

    def __init__(
        self,
        resolver: Resolver,
        questions: Iterable[tuple[str, str]],
        judge: Callable[[list[Records | None]], bool | None],
        publish: Callable[[], None],
    ) -> None:
        self.passed: bool | None = None  # the last time
        self.has_run = False
        self._resolver = resolver
        self._questions = list(questions)
        self._judge = judge
        self._publish = publish
        self._due = -1.0
        self._outcome: Outcome = Future()

    def outcome(self) -> Outcome:
        """The outcome of the current test, which this starts if one is due."""
        if time.monotonic() >= self._due:
            outcome = self._outcome = Future()
            self._due = time.monotonic() + RETRY_SECONDS
            answers = [self._resolver.ask(*question) for question in self._questions]
            arrivals = itertools.count(1)

            def arrived(_: Answer) -> None:
                if next(arrivals) == len(answers):
                    self._conclude(outcome, self._judge([answer.result() for answer in answers]))

            for answer in answers:
                answer.add_done_callback(arrived)
        return self._outcome

    def fail(self) -> None:
        """Count as failed until the next test, which is put off."""
        self._outcome = Future()
        self._conclude(self._outcome, False)

    def _conclude(self, outcome: Outcome, passed: bool | None) -> None:
        if outcome is self._outcome:
            self.passed, self.has_run = passed, True
            self._due = time.monotonic() + (RETRY_SECONDS if passed is None else TRUSTED_SECONDS)
            self._publish()
        outcome.set_result(passed)


def honesty(resolver: Resolver, publish: Callable[[], None]) -> Probe:
    """A probe that fails for a resolver that invents addresses."""
    return Probe(resolver, [(NOWHERE, "A")], lambda found: _is(found[0], empty=True), publish)


def knows_root(resolver: Resolver) -> Probe:
    """A probe that fails for a resolver that denies everything, or has only private zones."""
    return Probe(resolver, [(".", "NS")], lambda found: _is(found[0], empty=False), lambda: None)


def _is(records: Records | None, *, empty: bool) -> bool | None:
    return None if records is None else empty == (not records)
