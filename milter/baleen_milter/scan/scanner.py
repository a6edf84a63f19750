"""Judging a complete message under one configuration: parse, score, decide, and record the verdict.

`scan` may raise, and the session then accepts the message without a verdict.
"""

import logging
import random
import time
from typing import NamedTuple

from baleen_core import authentication, gtube
from baleen_core.facts import Check, Facts
from baleen_core.ledger.digest import DIGESTED_BYTES
from baleen_core.ledger.queue import POLICY, VerdictQueue, new_id
from baleen_core.message import Message, parse
from baleen_core.model import SPAM_SCORE, Model
from baleen_core.model.manifest import Manifest
from baleen_core.settings import Settings
from baleen_milter.scan.counters import Counters
from baleen_milter.scan.inbound import Inbound
from baleen_milter.scan.passes import Passes
from baleen_milter.scan.policy import BY_SCORE, Decision, Findings, Policy, RejectSupport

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
        passes: Passes,
    ) -> None:
        self.settings = settings
        self.policy = Policy(settings, reject_support(model.manifest))
        self._model = model
        self._kind_model = kind_model
        self._counters = counters
        self._ledger = ledger
        self._passes = passes
        self._lists_senders = bool(self.settings.allow.senders or self.settings.block.senders)

    def scan(self, inbound: Inbound, queue_id: str) -> Scan:
        started = time.perf_counter()
        if inbound.damaged:
            raise ValueError("part of the message was lost")
        raw, body_start = inbound.text()
        message = parse(raw)
        facts = self._facts(inbound, message, queue_id)
        findings = self._findings(message, facts)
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

    def _facts(self, inbound: Inbound, message: Message, queue_id: str) -> Facts:
        envelope = inbound.envelope
        return Facts(
            client=envelope.client,
            helo=envelope.helo,
            authenticated=envelope.authenticated,
            sender=envelope.sender,
            recipients=tuple(envelope.recipients),
            received=len(message.received),
            checks=tuple(Check(m, d, "pass") for m, d in self._trusted_passes(inbound, queue_id)),  # type: ignore[arg-type]
        )

    def _trusted_passes(self, inbound: Inbound, queue_id: str) -> tuple[tuple[str, str], ...]:
        authserv_id = self.settings.authserv_id
        if not authserv_id:
            return ()
        if not self._passes.is_valid(inbound.gate_pass, queue_id, authserv_id):
            self._counters.count("gate", "missed")
            return ()
        return authentication.passes(inbound.results, authserv_id)

    def _findings(self, message: Message, facts: Facts) -> Findings:
        score, is_test = self._model.score(message, facts), gtube.is_test(message)
        if not self._lists_senders:
            return Findings(score, gtube=is_test)
        proven = message.sender if authentication.proofs(message, facts) else ""
        return Findings(score, message.named_senders, proven, is_test)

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
