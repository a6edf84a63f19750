"""The gate: a milter ahead of the site's verifier that keeps senders from forging its results.

Behind the verifier, nothing tells its Authentication-Results from a sender's, and a verifier that
is down removes no forgery. So the gate removes every field that bears the verifier's name
(RFC 8601, section 5) and gives the message a pass, bound to its queue id by a secret of this
daemon. The scan trusts results only on a message with that pass, and removes the pass.
"""

from collections.abc import Callable

from baleen_core import authentication, verdict_fields
from baleen_core.settings import Settings
from baleen_milter.protocol import headers
from baleen_milter.protocol.conversation import Context, Conversation, macro
from baleen_milter.scan.counters import Counters
from baleen_milter.scan.inbound import RESULTS
from baleen_milter.scan.passes import Passes


class Gate(Conversation):
    """It never refuses a message: one that it can't clean just gets no pass."""

    def __init__(
        self, counters: Counters, passes: Passes, settings: Callable[[], Settings]
    ) -> None:
        super().__init__(counters)
        self._passes = passes
        self._current_settings = settings
        self.abort()

    def mail(self, context: Context, sender: bytes) -> None:
        self.abort()
        super().mail(context, sender)

    def header(self, name: str, value: bytes) -> None:
        if not self._authserv_id or name.lower() != RESULTS:
            return
        self._results_seen += 1
        has_room = len(self._forged) <= headers.MAX_REMOVALS
        if has_room and authentication.mentions(value, self._authserv_id):
            self._forged.append(self._results_seen)

    def end(self, context: Context) -> bool:
        if self._authserv_id and self._clean(context) and (queue_id := macro(context, "i")):
            gate_pass = self._passes.issue(queue_id, self._authserv_id)
            context.addheader(verdict_fields.GATE_PASS, gate_pass, 0)
        return super().end(context)

    def abort(self) -> None:
        super().abort()
        settings = self._current_settings()
        self._authserv_id = settings.authserv_id
        self._observing = settings.action == "observe"
        self._results_seen = 0
        self._forged: list[int] = []
        self._damaged = False

    def failed(self, error: BaseException) -> None:
        self._damaged = True
        super().failed(error)

    def _clean(self, context: Context) -> bool:
        """Remove the forged fields, and tell whether the message is now free of them."""
        if self._damaged or (self._observing and self._forged):
            return False
        for index in reversed(self._forged):
            context.chgheader(RESULTS, index, None)
        self.counters.count("gate", "removed", len(self._forged))
        return len(self._forged) <= headers.MAX_REMOVALS
