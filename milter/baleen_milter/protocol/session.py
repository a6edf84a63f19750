"""A connection whose messages are scanned: collect each one, then carry out its verdict.

Whatever fails, the message is accepted without a verdict, and its inbound verdict fields are
still removed. Each verdict gets one line in the log, as does a message without one.
"""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from baleen_core.sender.domains import domain_of
from baleen_core.store.ledger.queue import TEST_QUEUE_ID
from baleen_core.verdict_fields import TAG
from baleen_milter import log
from baleen_milter.protocol import headers, results, subject, threads
from baleen_milter.protocol.context import Context, macro
from baleen_milter.protocol.tokens import tokens_for
from baleen_milter.scan.counters import Counters
from baleen_milter.scan.envelope import Envelope, mailbox
from baleen_milter.scan.inbound import Inbound
from baleen_milter.scan.own_mail import is_own_mail
from baleen_milter.scan.scanner import Scan, Scanner

logger = logging.getLogger(__name__)

MAX_HELO = 255  # RFC 5321, 4.5.3.1.2

Fields = list[tuple[str, str]]


class Session:
    """One method for each event. Only `end` may change a message or refuse it.

    `scanner` gives the current one, so an open connection follows each reload. `in_flight` holds
    from MAIL until the message is answered or given up. `trims` says that the mail server
    takes the space off the start of each field's value, and puts one before ours. `splits` says
    that it waits for an answer to each recipient, which `split_recipients` needs.
    """

    def __init__(self, counters: Counters, scanner: Callable[[], Scanner]) -> None:
        self.counters = counters
        self.in_flight = False
        self.trims = True
        self.deferred = False  # The message that `end` refused may be tried again.
        with threads.SCANNER_LOCK:
            self.splits = scanner().settings.split_recipients
        self.awaited: object = None  # The lookups of a message that is being judged.
        self._current_scanner = scanner
        self._client = self._client_name = self._helo = ""
        self._is_sendmail = False
        self._inbound: Inbound | None = None

    def connect(self, context: Context, address: str, name: str) -> None:
        """A client has connected. `address` is "" for one that has none."""
        # Postfix gives a name only if it leads back to the address. Sendmail says so when not.
        named = "." in name and name[0] != "[" and "may be forged" not in macro(context, "_")
        self._client_name = domain_of(name) if named else ""
        self._client, self._helo = address, ""
        self._is_sendmail = macro(context, "v")[:1].isdigit()  # Postfix's version has its name.

    def helo(self, name: bytes) -> None:
        self._helo = name[:MAX_HELO].decode(errors="replace")

    def undecodable(self, argument: bytes) -> None:
        """A HELO, a host name or a field's name was lost, for not being UTF-8."""
        if not self.in_flight:
            self.helo(argument)

    def mail(self, context: Context, sender: bytes) -> None:
        """A message begins. No abort need have followed the one before."""
        self.in_flight = True
        self._begin(mailbox(sender), login=macro(context, "{auth_authen}"))

    def recipient(self, context: Context, recipient: bytes) -> bool:
        """Return whether the recipient is taken. If not, the client sends it a copy of its own."""
        envelope, address = (self._inbound or self._begin()).envelope, mailbox(recipient)
        if self.splits:
            with threads.SCANNER_LOCK:
                is_apart = self._current_scanner().policy.needs_own_copy(envelope, address)
            if is_apart:  # RFC 5321, 4.5.3.1.10
                context.setreply("452", "4.5.3", "Too many recipients, send to this one separately")
                return False
        envelope.recipients.append(address)
        mailer = macro(context, "{rcpt_mailer}")
        # Sendmail's "relay" leads to its smart host, and Postfix's to the site's own mailboxes.
        envelope.mailers.append("smtp" if self._is_sendmail and mailer == "relay" else mailer)
        return True

    def header(self, name: str, value: bytes) -> None:
        (self._inbound or self._begin()).add_field(name, b" " + value if self.trims else value)

    def body(self, chunk: bytes) -> None:
        (self._inbound or self._begin()).add_chunk(chunk)

    def end(self, context: Context) -> bool:
        """Return whether the message is accepted."""
        return threads.call(lambda: self._end(context))

    def abort(self) -> None:
        self.in_flight = False
        self._inbound = self.awaited = None

    def failed(self, error: BaseException) -> None:
        """One of the methods above raised. The mail server is told to go on."""
        if self._inbound:
            self._inbound.damaged = True
        self.counters.count("errors", "protocol")
        logger.error("a milter callback failed", exc_info=error)

    def _begin(self, sender: str = "", *, login: str = "") -> Inbound:
        """Start a message, if need be one of which the mail server sent no MAIL."""
        envelope = Envelope(
            self._client, sender, [], [], bool(login), self._helo, self._client_name, login
        )
        with threads.SCANNER_LOCK:
            inquiry = self._current_scanner().inquire(envelope)
        self._inbound = Inbound(envelope, inquiry)
        return self._inbound

    def _end(self, context: Context) -> bool:
        queue_id, self.deferred = macro(context, "i"), False
        try:
            return self._judge(context, self._inbound or self._begin(), queue_id)
        except Exception as error:  # noqa: BLE001 - no fault of ours may cost a message.
            self.counters.count("errors", "scan")
            self._log(queue_id, f"verdict=none action=accept error={log.locate(error)}")
            return True
        finally:
            self.abort()

    def _judge(self, context: Context, inbound: Inbound, queue_id: str) -> bool:
        scanner, self.awaited = self._current_scanner(), inbound.inquiry
        if inbound.verdict_fields:
            self._remove_verdicts(context, inbound, scanner.policy.observes(inbound.envelope))
        name = self._claim_results(context, inbound, scanner) if scanner.verifies else ""
        if is_own_mail(inbound, scanner.border, scanner.settings.state_dir):
            self.counters.count("skipped", "own")
            self._log(queue_id, "verdict=none action=accept skipped=own")
            return True
        if (fate := self._watch(context, inbound, scanner)) != "accept":
            self._log(queue_id, f"verdict=none action={fate} reason=suspect-login")
            return not self.deferred
        if reason := scanner.policy.skip_reason(inbound.envelope):
            scanner.record_outbound(inbound)
            self.counters.count("skipped", reason)
            self._log(queue_id, f"verdict=none action=accept skipped={reason}")
            return True
        if scanner.policy.is_outbound(inbound.envelope):
            scanner.record_outbound(inbound)
            # It is scanned for the sake of the site's own recipients, so they alone count.
            local = scanner.policy.local_recipients(inbound.envelope)
            inbound.envelope = replace(inbound.envelope, recipients=local, mailers=[])
        scan = scanner.scan(inbound)
        # Postfix keeps the fields of a worker that dies, so the ledger must have the verdict first.
        if queue_id != TEST_QUEUE_ID:
            scanner.record(scan, queue_id)
        tag = " ".join((scanner.settings.subject_tag or "").split())
        if tag and scan.decision.action in ("tag", "quarantine"):
            self._tag_subject(context, inbound, tag)
        more = self._other_verdicts(scan, tag, scanner.settings.state_dir) if scan.others else []
        self._carry_out(context, scan, name, more)
        for one in (scan, *scan.others):
            self._log(queue_id, one.summary())
        return scan.decision.action != "reject"

    def _watch(self, context: Context, inbound: Inbound, scanner: Scanner) -> str:
        """Have a login's mail counted, and hold or defer it if the login is a suspect."""
        if not scanner.outbound.watches(inbound.envelope):
            return "accept"
        envelope, policy = inbound.envelope, scanner.policy
        teaches = bool(policy.skip_reason(envelope)) or policy.is_outbound(envelope)
        fate = scanner.outbound.watch(inbound, teaches=teaches)
        if fate == "hold":
            context.quarantine("suspect login")
        elif fate == "defer":
            context.setreply("451", "4.7.1", "Mail from this account is paused; ask your helpdesk")
            self.deferred = True
        return fate

    def _remove_verdicts(self, context: Context, inbound: Inbound, observing: bool) -> None:
        for name, index in headers.removals(inbound.verdict_fields, observing):
            context.chgheader(name, index, None)
        if max(inbound.verdict_fields.values()) > headers.MAX_REMOVALS:
            self.counters.count("limits", "removals")

    def _claim_results(self, context: Context, inbound: Inbound, scanner: Scanner) -> str:
        """Remove the Authentication-Results in our name. Return that, or "" if we only observe."""
        if scanner.policy.observes(inbound.envelope):
            return ""
        name = scanner.settings.authserv_id or results.default_name(macro(context, "j"))
        if forged := results.forged(inbound.results, inbound.result_count, name):
            for place in reversed(forged[: headers.MAX_REMOVALS]):
                context.chgheader(results.FIELD, place, None)
            self.counters.count("forgeries", amount=min(len(forged), headers.MAX_REMOVALS))
            if len(forged) > headers.MAX_REMOVALS:
                self.counters.count("limits", "removals")
        return name

    def _tag_subject(self, context: Context, inbound: Inbound, tag: str) -> None:
        old, space = subject.found_in(*inbound.text()), "" if self.trims else " "
        new = subject.tagged(old or b"", tag)
        if new and old is None:
            context.addheader("Subject", space + new, 0)
        elif new:
            context.chgheader("Subject", 1, space + new)
        context.addheader(TAG, space + subject.as_field(tag), 0)

    def _other_verdicts(self, scan: Scan, tag: str, state_dir: Path) -> Fields:
        """The fields for recipients whose verdict is not the message's own."""
        fields: Fields = []
        try:
            for other in scan.others:
                tokens = tokens_for(other.facts.recipients, scan.id, state_dir)
                own_tag = subject.as_field(tag) if other.decision.spam else ""
                fields += headers.for_recipients(tokens, dict(_stating(other)), own_tag)
        except OSError as error:
            self.counters.count("errors", "state")
            logger.error("%s; all recipients get the most lenient verdict", error)
        return fields

    def _carry_out(self, context: Context, scan: Scan, authserv_id: str, more: Fields) -> None:
        if scan.decision.action == "reject":
            context.setreply("550", "5.7.1", f"Message rejected as spam (id {scan.id})")
            return
        fields = _stating(scan) + more
        if authserv_id and scan.facts.checks:
            fields.append((results.FIELD, results.value(authserv_id, scan.facts)))
        # At the very top, because readers take the first field of a name.
        for name, value in reversed(fields):
            context.addheader(name, value if self.trims else f" {value}", 0)
        if scan.decision.action == "quarantine":
            context.quarantine(f"spam (id {scan.id})")

    def _log(self, queue_id: str, text: str) -> None:
        if not log.message_line(queue_id, text):
            self.counters.count("errors", "log")


def _stating(scan: Scan) -> Fields:
    return headers.additions(scan.decision, scan.id, scan.model, scan.kind, scan.why)
