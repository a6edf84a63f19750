"""A connection whose messages are scanned: collect each one, then carry out its verdict.

Whatever fails, the message is accepted without a verdict, and its inbound verdict fields are
still removed. Each message gets one line in the log.
"""

from collections.abc import Callable

from baleen_core.ledger.queue import TEST_QUEUE_ID
from baleen_milter import log
from baleen_milter.protocol import headers
from baleen_milter.protocol.conversation import Context, Conversation, macro
from baleen_milter.scan.counters import Counters
from baleen_milter.scan.envelope import Envelope, mailbox
from baleen_milter.scan.inbound import Inbound
from baleen_milter.scan.scanner import Scan, Scanner

MAX_HELO = 255  # RFC 5321, 4.5.3.1.2


class Session(Conversation):
    """`scanner` gives the current one, so an open connection follows each reload."""

    def __init__(self, counters: Counters, scanner: Callable[[], Scanner]) -> None:
        super().__init__(counters)
        self._current_scanner = scanner
        self._client = ""
        self._helo = ""
        self._inbound: Inbound | None = None

    def connect(self, address: str) -> None:
        self._client, self._helo = address, ""

    def helo(self, name: bytes) -> None:
        self._helo = name[:MAX_HELO].decode(errors="replace")

    def undecodable(self, argument: bytes) -> None:
        if not self.in_flight:
            self.helo(argument)

    def mail(self, context: Context, sender: bytes) -> None:
        super().mail(context, sender)
        envelope = Envelope(self._client, mailbox(sender), helo=self._helo)
        envelope.authenticated = bool(macro(context, "{auth_authen}"))
        self._inbound = Inbound(envelope)

    def recipient(self, context: Context, recipient: bytes) -> None:
        envelope = (self._inbound or self._begin()).envelope
        envelope.recipients.append(mailbox(recipient))
        envelope.mailers.add(macro(context, "{rcpt_mailer}"))

    def header(self, name: str, value: bytes) -> None:
        (self._inbound or self._begin()).add_field(name, value)

    def body(self, chunk: bytes) -> None:
        (self._inbound or self._begin()).add_chunk(chunk)

    def end(self, context: Context) -> bool:
        queue_id = macro(context, "i")
        try:
            return self._judge(context, self._inbound or self._begin(), queue_id)
        except Exception as error:  # noqa: BLE001 - no fault of ours may cost a message.
            self.counters.count("errors", "scan")
            self._log(queue_id, f"verdict=none action=accept error={log.locate(error)}")
            return True
        finally:
            self.abort()

    def abort(self) -> None:
        super().abort()
        self._inbound = None

    def failed(self, error: BaseException) -> None:
        if self._inbound:
            self._inbound.damaged = True
        super().failed(error)

    def _begin(self) -> Inbound:
        """Start a message of which the mail server sent no MAIL."""
        self._inbound = Inbound(Envelope(self._client, helo=self._helo))
        return self._inbound

    def _judge(self, context: Context, inbound: Inbound, queue_id: str) -> bool:
        scanner = self._current_scanner()
        if inbound.verdict_fields:
            self._remove_verdicts(context, inbound, scanner.policy.observes(inbound.envelope))
        if reason := scanner.policy.skip_reason(inbound.envelope):
            self.counters.count("skipped", reason)
            self._log(queue_id, f"verdict=none action=accept skipped={reason}")
            return True
        scan = scanner.scan(inbound, queue_id)
        _carry_out(context, scan)
        if queue_id != TEST_QUEUE_ID:
            scanner.record(scan, queue_id)
        self._log(queue_id, scan.summary())
        return scan.decision.action != "reject"

    def _remove_verdicts(self, context: Context, inbound: Inbound, observing: bool) -> None:
        for name, index in headers.removals(inbound.verdict_fields, observing):
            context.chgheader(name, index, None)
        if max(inbound.verdict_fields.values()) > headers.MAX_REMOVALS:
            self.counters.count("limits", "removals")

    def _log(self, queue_id: str, text: str) -> None:
        if not log.message_line(queue_id, text):
            self.counters.count("errors", "log")


def _carry_out(context: Context, scan: Scan) -> None:
    if scan.decision.action == "reject":
        context.setreply("550", "5.7.1", f"Message rejected as spam (id {scan.id})")
        return
    # At the very top, because readers take the first field of a name.
    for name, value in reversed(headers.additions(scan.decision, scan.id, scan.model, scan.kind)):
        context.addheader(name, value, 0)
    if scan.decision.action == "quarantine":
        context.quarantine(f"spam (id {scan.id})")
