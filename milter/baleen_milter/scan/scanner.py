"""Judging a complete message under one configuration: parse, look up, score, decide, record.

`scan` may raise, and the session then accepts the message without a verdict.
"""

import logging
import random
import time
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from baleen_core.columns.analysis import Analysis
from baleen_core.memory.entries import MAX_RECIPIENTS
from baleen_core.memory.notes import Note, Scanned, sent
from baleen_core.memory.reader import NoteQueue, Recall
from baleen_core.memory.traits import Traits, digest, person, traits_of, user_of
from baleen_core.message import Message, gtube, header, parse
from baleen_core.model.manifest import SPAM_SCORE, Manifest
from baleen_core.model.model import Model
from baleen_core.model.reasons import chief, written
from baleen_core.model.rules import PatternRules, terms_of
from baleen_core.model.score import BY_MODEL, JUNKING
from baleen_core.sender.domains import owner_of
from baleen_core.sender.facts import Facts
from baleen_core.sender.identity import ROLE_ACCOUNTS, Identity, own_domains
from baleen_core.settings import Settings
from baleen_core.settings.matching import Networks
from baleen_core.store.ledger.digest import DIGESTED_BYTES
from baleen_core.store.ledger.queue import POLICY, WITH_MEMORY, Grounds, VerdictQueue, new_id
from baleen_core.store.ledger.summary import Description, describe
from baleen_milter.scan.counters import Counters
from baleen_milter.scan.envelope import Envelope
from baleen_milter.scan.inbound import Inbound
from baleen_milter.scan.link_hosts import Links
from baleen_milter.scan.lookups.inquiry import Inquiry
from baleen_milter.scan.lookups.verifier import Verifier
from baleen_milter.scan.origin import Border
from baleen_milter.scan.outbound import Outbound
from baleen_milter.scan.policy import (
    BY_MEMORY,
    Decision,
    Findings,
    Policy,
    RejectSupport,
)
from baleen_milter.scan.rules import Rules

logger = logging.getLogger(__name__)

# The ledger's digest skips white space, so it is given far more than it reads, but no whole copy.
LEDGER_BODY_BYTES = 64 * DIGESTED_BYTES


def reject_support(manifest: Manifest) -> RejectSupport:
    return RejectSupport(manifest.may_reject, manifest.reject_score)


class Scan(NamedTuple):
    """A judged message. `score` is the model's alone, even where a list or memory overruled it.

    `facts` has the recipients for whom it holds. Any who need other headers are in `others`.
    """

    id: str
    decision: Decision
    model: str
    score: float
    kind: str
    limits: list[str]
    body: bytes
    facts: Facts
    traits: Traits | None  # if memory is on
    authors: list[str]
    description: Description
    reasons: list[str]  # as `reasons.written` gives them
    why: str  # the chief ones, for the header and the log
    seconds: float
    rules: tuple[str, ...] = ()  # the names of the `[[rules]]` that it matches
    others: tuple["Scan", ...] = ()

    def summary(self) -> str:
        decision = self.decision
        text = (
            f"verdict={decision.verdict} action={decision.action} score={decision.score:.6f} "
            f"reason={decision.reason} model={self.model} id={self.id}"
        )
        if decision.required != SPAM_SCORE:
            text += f" required={decision.required:.1f}"
        if decision.overruled:
            text += f" alone={self.score:.1f}"
        if self.kind:
            text += f" kind={self.kind}"
        if decision.spared:
            text += f" spared={decision.spared}"
        if self.limits:
            text += f" limits={','.join(self.limits)}"
        return f"{text} why={self.why}" if self.why else text


def _decider(scan: Scan) -> str:
    if scan.decision.reason in BY_MEMORY:
        return scan.model + WITH_MEMORY
    return scan.model if scan.decision.reason == BY_MODEL else POLICY


class Scanner:
    """Judges messages under one set of settings.

    It never changes, so any number of threads may use it. A reload makes a new one.
    """

    def __init__(
        self,
        settings: Settings,
        model: Model,
        kind_model: Model | None,
        counters: Counters,
        ledger: VerdictQueue,
        verifier: Verifier | None,
        notes: NoteQueue,
    ) -> None:
        self.settings = settings
        self.policy = Policy(settings, reject_support(model.manifest))
        self._model = model
        self._kind_model = kind_model
        self._counters = counters
        self._ledger = ledger
        self._verifier = verifier
        self._notes = notes
        self._memory = Recall(settings.state_dir) if settings.memory.enabled else None
        self.outbound = Outbound(settings, model, counters, notes)
        self.verifies = verifier is not None
        self.border = Border(Networks(settings.internal_networks), Networks(settings.forwarders))
        self._rules = Rules(settings)
        self._pattern_rules = PatternRules(settings.rules)
        self._local_domains = own_domains(settings.local_domains, ())
        self._lists_senders = any(listing.senders for listing in settings.listings)

    def inquire(self, envelope: Envelope) -> Inquiry | None:
        """Start the lookups for a message that has just begun, if there are to be any."""
        if self._verifier is None or self.policy.skip_reason(envelope):
            return None
        inquiry = Inquiry(
            self._verifier, lambda domain: owner_of(domain) in self._own_domains(envelope)
        )
        if self.border.is_direct(envelope):
            inquiry.about_client(envelope.client, envelope.sender, envelope.helo)
        return inquiry

    def scan(self, inbound: Inbound) -> Scan:
        started = time.perf_counter()
        if inbound.damaged:
            raise ValueError("part of the message was lost")
        raw, body_start = inbound.text()
        message = parse(raw)
        links = Links(message)
        analysis, traits = Analysis(message, self._facts(inbound, message, links)), None
        if self._memory:
            traits = traits_of(analysis)
            if held := self._memory.recall(traits, analysis.facts.recipients):
                analysis.remember(held)
        envelope, facts, policy = inbound.envelope, analysis.facts, self.policy
        findings = self._findings(message, analysis.identity, links)
        matched = self._pattern_rules.matching(message, facts)
        scorer = partial(self._model.judge, analysis, of_rules=terms_of(matched))
        verdicts = policy.verdicts(envelope, findings, scorer, random.random())
        kind = self._kind(message, facts) if any(one.decision.spam for one in verdicts) else ""
        authors = [address] if (address := analysis.identity.only_address) else message.authors
        description = describe(message, traits.bands if traits else ())
        scans = []
        for decision, recipients in verdicts:
            reasons = written(decision.judged, self._remarks(decision, recipients, findings))
            scans.append(
                Scan(
                    id=new_id(),
                    decision=decision,
                    model=self._model.manifest.id,
                    score=decision.judged.alone,
                    kind=kind if decision.spam else "",
                    limits=sorted(message.limits),
                    body=raw[body_start : body_start + LEDGER_BODY_BYTES],
                    facts=replace(facts, recipients=tuple(recipients)) if verdicts[1:] else facts,
                    traits=traits,
                    authors=authors,
                    description=description,
                    reasons=reasons,
                    why=chief(reasons),
                    seconds=time.perf_counter() - started,
                    rules=tuple(rule.name for rule in matched),
                )
            )
        return scans[0]._replace(others=tuple(scans[1:])) if scans[1:] else scans[0]

    def record(self, scan: Scan, queue_id: str) -> None:
        """Count a message and queue its verdicts for the ledger, without waiting."""
        decision = scan.decision
        self._counters.count_verdict(decision.verdict, decision.action, scan.score, scan.seconds)
        self._counters.count_client(scan.facts)
        for limit in scan.limits:
            self._counters.count("limits", limit)
        for name in scan.rules:
            self._counters.count_rule(name)
        for check in scan.facts.checks:
            self._counters.count("checks", check.method, check.result)
        for listing in scan.facts.listings:
            self._counters.count("listings", listing)
        for other in scan.others:
            self._counters.count("messages", other.decision.verdict, other.decision.action)
        for one in (scan, *scan.others):
            self._record_verdict(one, queue_id)
        # Mail that reports junked was not kept, so it earns its sender no standing.
        if scan.traits and not decision.overruled and decision.reason not in JUNKING:
            recipients = scan.facts.recipients[:MAX_RECIPIENTS]
            users = list(map(digest, set(map(user_of, recipients)) - ROLE_ACCOUNTS))
            addresses = [person(one)[1] for one in recipients]
            self._note(Scanned(scan.traits, scan.score, users, addresses))

    def _record_verdict(self, scan: Scan, queue_id: str) -> None:
        decision = scan.decision
        if scan.kind:
            self._counters.count("kinds", scan.kind)
        if decision.reason != BY_MODEL:
            self._counters.count("reasons", decision.reason)
        recorded = self._ledger.record(
            id=scan.id,
            queue_id=queue_id,
            score=decision.score,
            spam=decision.spam,
            action=decision.action,
            model=_decider(scan),
            body=scan.body,
            audit_probability=decision.audit_probability,
            facts=scan.facts,
            authors=scan.authors,
            description=scan.description,
            grounds=Grounds(
                decision.required,
                ",".join(scan.reasons),
                scan.model if decision.overruled else None,
            ),
        )
        if not recorded:
            self._counters.count("errors", "ledger")

    def record_outbound(self, inbound: Inbound) -> None:
        """Note whom a user wrote to, unless the watch on logins does."""
        if self._memory and inbound.envelope.sender and not self.outbound.watches(inbound.envelope):
            raw, body_start = inbound.text()
            fields = header.read(raw, 0, body_start)[0]
            if note := sent(fields, inbound.envelope.recipients, time.time()):
                self._note(note)

    def _note(self, note: Note) -> None:
        if not self._notes.put(note):
            self._counters.count("errors", "memory")

    def _own_domains(self, envelope: Envelope) -> set[str]:
        return self._local_domains or own_domains(None, envelope.recipients)

    def _facts(self, inbound: Inbound, message: Message, links: Links) -> Facts:
        facts = self.border.facts(inbound.envelope, message)
        if inbound.inquiry:
            origin = self.border.origin(facts, inbound.envelope, message)
            facts = inbound.inquiry.conclude(origin, links)
        if self._local_domains:
            # The ledger keeps the facts, and a site may have thousands of domains.
            named = map(owner_of, [*message.authors, *(check.domain for check in facts.checks)])
            facts = replace(facts, local_domains=tuple(self._local_domains.intersection(named)))
        if self.border.is_relayed_from_inside(facts, message) or (
            self.settings.allow.senders
            and self.policy.allows_service(Identity(message, facts).service)
        ):
            facts = replace(facts, authorised=True)
        return facts

    def _findings(self, message: Message, identity: Identity, links: Links) -> Findings:
        facts, address = identity.facts, identity.only_address
        return Findings(
            authors=[*message.named_senders, facts.sender] if self._lists_senders else (),
            proven=address if identity.proof == "proven" else "",
            undecided=address if facts.checks and identity.proof == "unchecked" else "",
            gtube=gtube.is_test(message),
            broken=self._rules.broken(message, identity, links),
            origin=facts.client,
        )

    def _remarks(self, decision: Decision, recipients: list[str], findings: Findings) -> list[str]:
        remarks = [f"spared-{decision.spared}"] if decision.spared else []
        if self._lists_senders and self.policy.allows_unproven(recipients, findings):
            remarks.append("allowed-unproven")
        return remarks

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
