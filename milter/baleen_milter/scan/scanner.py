"""Judging a complete message under one configuration: parse, look up, score, decide, record.

`scan` may raise, and the session then accepts the message without a verdict.
"""

import logging
import random
import time
from typing import NamedTuple

from baleen_core import authentication, gtube
from baleen_core.facts import Facts
from baleen_core.ledger.digest import DIGESTED_BYTES
from baleen_core.ledger.queue import POLICY, VerdictQueue, new_id
from baleen_core.message import Message, parse
from baleen_core.model import SPAM_SCORE, Model
from baleen_core.model.manifest import Manifest
from baleen_core.settings import Settings
from baleen_milter.scan.counters import Counters
from baleen_milter.scan.envelope import Envelope
from baleen_milter.scan.inbound import Inbound
from baleen_milter.scan.link_hosts import Links
from baleen_milter.scan.lists import Networks
from baleen_milter.scan.lookups.inquiry import Inquiry
from baleen_milter.scan.lookups.verifier import Verifier
from baleen_milter.scan.origin import Border
from baleen_milter.scan.policy import BY_SCORE, Decision, Findings, Policy, RejectSupport
from baleen_milter.scan.rules import Rules

logger = logging.getLogger(__name__)

# The ledger's digest skips white space, so it is given far more than it reads, but no whole copy.
LEDGER_BODY_BYTES = 64 * DIGESTED_BYTES


def reject_support(manifest: Manifest) -> RejectSupport:
    return RejectSupport(manifest.origin == "site", manifest.reject_score)


class Scan(NamedTuple):
    """A judged message. `score` is the model's, even where a list overruled it."""

    id: str
    decision: Decision
    model: str
    score: float
    kind: str
    limits: list[str]
    body: bytes
    facts: Facts
    seconds: float

    def summary(self) -> str:
        decision = self.decision
        text = (
            f"verdict={decision.verdict} action={decision.action} score={self.score:.6f} "
            f"reason={decision.reason} model={self.model} id={self.id}"
        )
        if self.kind:
            text += f" kind={self.kind}"
        if decision.spared:
            text += f" spared={decision.spared}"
        if self.limits:
            text += f" limits={','.join(self.limits)}"
        return text


class Scanner:
    """It never changes, so any number of threads may use it. A reload makes a new one."""

    def __init__(
        self,
        settings: Settings,
        model: Model,
        kind_model: Model | None,
        counters: Counters,
        ledger: VerdictQueue,
        verifier: Verifier | None,
    ) -> None:
        self.settings = settings
        self.policy = Policy(settings, reject_support(model.manifest))
        self._model = model
        self._kind_model = kind_model
        self._counters = counters
        self._ledger = ledger
        self._verifier = verifier
        self.verifies = verifier is not None
        self._border = Border(Networks(settings.internal_networks), Networks(settings.forwarders))
        self._rules = Rules(settings)
        self._lists_senders = bool(self.settings.allow.senders or self.settings.block.senders)

    def inquire(self, envelope: Envelope) -> Inquiry | None:
        """Start the lookups for a message that has just begun, if there are to be any."""
        if self._verifier is None or self.policy.skip_reason(envelope):
            return None
        own = self._rules.own_domains
        inquiry = Inquiry(self._verifier, lambda domain: own.holds(domain, envelope.recipients))
        if self._border.is_direct(envelope):
            inquiry.about_client(envelope.client, envelope.sender, envelope.helo)
        return inquiry

    def scan(self, inbound: Inbound) -> Scan:
        started = time.perf_counter()
        if inbound.damaged:
            raise ValueError("part of the message was lost")
        raw, body_start = inbound.text()
        message = parse(raw)
        links = Links(message)
        facts = self._facts(inbound, message, links)
        findings = self._findings(message, facts, links)
        decision = self.policy.decide(inbound.envelope, findings, random.random())
        kind = self._kind(message, facts) if decision.spam else ""
        return Scan(
            id=new_id(),
            decision=decision,
            model=self._model.manifest.id,
            score=findings.score,
            kind=kind,
            limits=sorted(message.limits),
            body=raw[body_start : body_start + LEDGER_BODY_BYTES],
            facts=facts,
            seconds=time.perf_counter() - started,
        )

    def record(self, scan: Scan, queue_id: str) -> None:
        """Count a verdict and queue it for the ledger, without waiting."""
        decision = scan.decision
        self._counters.count_verdict(decision.verdict, decision.action, scan.score, scan.seconds)
        for limit in scan.limits:
            self._counters.count("limits", limit)
        if scan.kind:
            self._counters.count("kinds", scan.kind)
        if decision.reason != BY_SCORE:
            self._counters.count("reasons", decision.reason)
        for check in scan.facts.checks:
            self._counters.count("checks", check.method, check.result)
        for listing in scan.facts.listings:
            self._counters.count("listings", listing)
        recorded = self._ledger.record(
            id=scan.id,
            queue_id=queue_id,
            score=decision.score,
            spam=decision.spam,
            action=decision.action,
            model=scan.model if decision.reason == BY_SCORE else POLICY,
            body=scan.body,
            audit_probability=decision.audit_probability,
            facts=scan.facts,
        )
        if not recorded:
            self._counters.count("errors", "ledger")

    def record_outbound(self, inbound: Inbound) -> None:
        """Note whom a user wrote to."""

    def _facts(self, inbound: Inbound, message: Message, links: Links) -> Facts:
        facts = self._border.facts(inbound.envelope, message)
        if inbound.inquiry is None:
            return facts
        return inbound.inquiry.conclude(
            self._border.origin(facts, inbound.envelope, message), links
        )

    def _findings(self, message: Message, facts: Facts, links: Links) -> Findings:
        score, is_test = self._model.score(message, facts), gtube.is_test(message)
        broken = self._rules.broken(message, facts, links)
        if not self._lists_senders:
            return Findings(score, (), "", is_test, broken, facts.client)
        proven = message.sender if authentication.proofs(message, facts) else ""
        senders = [*message.named_senders, facts.sender]
        return Findings(score, senders, proven, is_test, broken, facts.client)

    def _kind(self, message: Message, facts: Facts) -> str:
        if self._kind_model is None:
            return ""
        try:
            score = self._kind_model.score(message, facts)
        except Exception:
            logger.exception("the kind_model failed; the verdict stands")
            self._counters.count("errors", "kind")
            return ""
        first, second = self._kind_model.manifest.labels
        return second if score >= SPAM_SCORE else first
