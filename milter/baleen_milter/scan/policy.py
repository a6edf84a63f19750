"""Deciding what happens to a message, from its score and its envelope. It has no side effects.

For each recipient, GTUBE, the lists and the built-in rules may replace the score, and then that
recipient's settings name an action.
"""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import NamedTuple, get_args

from baleen_core.message.gtube import GTUBE_SCORE
from baleen_core.model.score import BY_HISTORY, BY_MODEL, BY_RULES, Score, Terms
from baleen_core.sender.domains import domain_of
from baleen_core.sender.facts import Ruling
from baleen_core.sender.identity import ROLE_ACCOUNTS
from baleen_core.sender.world import is_free_provider
from baleen_core.settings import Settings
from baleen_core.settings.in_force import InForce, Recipients
from baleen_core.settings.listings import BuiltInRule
from baleen_core.settings.matching import Networks, names_for, spellings
from baleen_milter.scan.envelope import Envelope

# The scores that SpamAssassin gives, so that rules written for it keep working.
BLOCKED_SCORE = 100.0
ALLOWED_SCORE = -100.0

ACTIONS = ("observe", "accept", "tag", "quarantine", "reject")  # The most lenient first.
WITHHOLDING = frozenset({"quarantine", "reject"})
FLAGGING = WITHHOLDING | {"tag"}
SKIP_REASONS = ("authenticated", "outbound", "own")
# Memory changed the verdict: by a ruling, or by the points of a sender's history.
BY_MEMORY = frozenset({*filter(None, get_args(Ruling)), BY_HISTORY})
BY_POINTS = BY_MEMORY | {BY_MODEL, BY_RULES}  # Nothing replaced the score.
REASONS = (  # Those that overrule the score.
    "gtube",
    *(f"{kind}-{entry}" for kind in ("allowed", "blocked") for entry in ("sender", "network")),
    "blocked-link",
    *get_args(BuiltInRule),
    BY_RULES,
    *sorted(BY_MEMORY),
)

# Postfix's and Sendmail's names for their SMTP clients.
OUTBOUND_MAILERS = frozenset({"smtp", "esmtp", "smtp8", "dsmtp"})


class Findings(NamedTuple):
    """What the scan found in a message, for the lists and the rules to judge."""

    authors: Sequence[str] = ()  # every address that From names
    proven: str = ""  # the From address, if it is proven
    undecided: str = ""  # the From address, if only a failure of DNS may have left it unproven
    gtube: bool = False
    broken: Sequence[str] = ()  # the reasons of the rules that it broke
    origin: str = ""  # the client behind a forwarder


class RejectSupport(NamedTuple):
    """Whether the model may reject at all, and from which score its own evidence lets it."""

    permitted: bool
    score: float | None


class Decision(NamedTuple):
    """What happens to a message. `spared` says why mail due to be withheld is tagged instead."""

    action: str
    judged: Score
    required: float
    spared: str = ""
    audit_probability: float = 0.0

    @property
    def score(self) -> float:
        return self.judged.total

    @property
    def reason(self) -> str:
        return self.judged.decided_by

    @property
    def spam(self) -> bool:
        return self.score >= self.required

    @property
    def overruled(self) -> bool:
        """Whether GTUBE, a list or a rule gave the verdict."""
        return self.reason != BY_MODEL and self.reason not in BY_MEMORY

    @property
    def verdict(self) -> str:
        return "spam" if self.spam else "ham"


class Verdict(NamedTuple):
    """A decision, and the recipients for whom it holds."""

    decision: Decision
    recipients: list[str]


# Gives a message's score, from the `required` and `overruling` that `add_up` takes.
Scorer = Callable[[float, Terms], Score]


class Policy:
    """The settings, prepared for deciding."""

    def __init__(self, settings: Settings, support: RejectSupport) -> None:
        self._settings = settings
        self._support = support
        self._recipients = Recipients(settings)
        self._only_tag = frozenset(get_args(BuiltInRule)).difference(settings.block.withhold)
        self._forwarders = Networks(settings.forwarders)
        self._internal = Networks(settings.internal_networks)
        self._local_domains = spellings(settings.local_domains)

    def skip_reason(self, envelope: Envelope) -> str | None:
        """Why a message is not to be scanned, if it isn't."""
        if not self._settings.scan_authenticated:
            if envelope.authenticated:
                return "authenticated"
        elif self.local_recipients(envelope):
            return None  # Adding an outside recipient must not get a hijacked login past the scan.
        return "outbound" if self.is_outbound(envelope) else None

    def is_outbound(self, envelope: Envelope) -> bool:
        """Whether a message is from one of the site's own, and has a recipient elsewhere."""
        return self._from_inside(envelope) and self._leaves_the_site(envelope)

    def local_recipients(self, envelope: Envelope) -> list[str]:
        """The site's own recipients, by `local_domains` or else by the mail server's routing."""
        if self._local_domains:
            return list(filter(self._has_local_domain, envelope.recipients))
        routes = zip_longest(envelope.recipients, envelope.mailers, fillvalue="")
        return [one for one, mailer in routes if one and mailer not in OUTBOUND_MAILERS]

    def needs_own_copy(self, envelope: Envelope, recipient: str) -> bool:
        """Whether the client is to send to this further recipient apart from the earlier ones.

        The site's own clients never are, since a mail program shows that as a failure.
        """
        if not (self._settings.split_recipients and envelope.recipients):
            return False
        first, further = map(self._recipients.settings_of, (envelope.recipients[0], recipient))
        return first != further and not self._from_inside(envelope)

    def observes(self, envelope: Envelope) -> bool:
        """Whether other software's headers must stay as they are on this message."""
        return any(one.action == "observe" for one in self._recipients.grouped(envelope.recipients))

    def verdicts(
        self, envelope: Envelope, findings: Findings, scorer: Scorer, chance: float = 1.0
    ) -> list[Verdict]:
        """Decide for each recipient. The first verdict is the one that the mail server carries out.

        That is the most lenient, so the order of recipients never matters. Any others are for
        recipients who need other headers. `chance` is uniform in [0, 1), and draws the audit's
        share of withheld mail.
        """
        scores: dict[object, Score] = {}
        ranked = []
        for in_force, recipients in self._recipients.grouped(envelope.recipients).items():
            overruling = self._overruling(in_force, envelope, findings)
            if (key := (in_force.spam_score, *overruling)) not in scores:
                scores[key] = scorer(in_force.spam_score, overruling)
            spared = self._reason_to_spare(in_force, recipients, envelope, findings)
            decision = self._decide(in_force, scores[key], spared, chance)
            # Where it changes nothing, the headers don't show that someone's settings differ.
            rank = ACTIONS.index(decision.action), in_force != self._recipients.site
            ranked.append(((*rank, -decision.required, decision.reason), decision, recipients))
        ranked.sort(key=lambda one: one[0])
        return _merge_verdicts([Verdict(decision, list(some)) for _, decision, some in ranked])

    def allows_service(self, address: str) -> bool:
        """Whether the allow list names a proven service, which may then write in the site's name.

        Anyone can have an address at a free provider, so there it must name the address itself.
        """
        matches = (lists.allow.best_match([address], ()) for lists in self._recipients.site.lists)
        return any(
            m and (m.is_address or not is_free_provider(domain_of(address))) for m in matches
        )

    def allows_unproven(self, recipients: list[str], findings: Findings) -> bool:
        """Whether an entry would have applied, had the sender been proven."""
        groups = () if findings.proven else self._recipients.grouped(recipients)
        return any(_allows(in_force, findings.authors[:1]) for in_force in groups)

    def lacks_reject_score(self) -> bool:
        """Whether some recipient's settings ask to reject by score, and can only tag."""
        return any(
            one.chosen_action == "reject" and one.rejects_from(*self._support) is None
            for one in self._recipients.distinct().values()
        )

    def _from_inside(self, envelope: Envelope) -> bool:
        return envelope.authenticated or envelope.client in self._internal

    def _leaves_the_site(self, envelope: Envelope) -> bool:
        if not self._local_domains:
            return not OUTBOUND_MAILERS.isdisjoint(envelope.mailers)
        return not all(map(self._has_local_domain, envelope.recipients))

    def _has_local_domain(self, recipient: str) -> bool:
        return "@" not in recipient or not self._local_domains.isdisjoint(names_for(recipient))

    def _overruling(self, in_force: InForce, envelope: Envelope, findings: Findings) -> Terms:
        """The reasons that replace the score, with the score that each sets. The first decides."""
        if findings.gtube:
            return {"gtube": GTUBE_SCORE}
        listed = _listed(in_force, envelope, findings)
        if ALLOWED_SCORE in listed.values():
            return listed
        broken = sorted(findings.broken, key=self._only_tag.__contains__)
        return listed | dict.fromkeys(broken, BLOCKED_SCORE)

    def _decide(self, in_force: InForce, judged: Score, spared: str, chance: float) -> Decision:
        """Decide for the recipients with these settings.

        `spared` is why their mail may only be tagged, if there is such a reason.
        """
        score, reason, required = judged.total, judged.decided_by, in_force.spam_score
        if reason in BY_POINTS and not judged.blocked_by_rules:
            action = self._action(in_force, score, by_score=True)
            alone = self._action(in_force, judged.alone + judged.rule_points, by_score=True)
            if action in WITHHOLDING and alone not in WITHHOLDING:
                action = "tag"  # Memory alone never withholds mail.
        else:
            action = self._action(in_force, score, by_score=False)
        if action in WITHHOLDING and reason in self._only_tag and judged.otherwise:
            # Breaking a rule must not get a message past what its score alone would bring.
            by_score = self._decide(in_force, judged.otherwise, spared, chance)
            if by_score.action in WITHHOLDING or by_score.spared == "audit":
                return by_score
            action = "tag"
        if action not in WITHHOLDING:
            return Decision(action, judged, required, "", float(score >= required))
        if spared:
            return Decision("tag", judged, required, spared, 1.0)
        share = self._settings.ledger.audit_share if reason == BY_MODEL else 0.0
        if chance < share:
            return Decision("tag", judged, required, "audit", share)
        return Decision(action, judged, required, "", share)

    def _action(self, in_force: InForce, score: float, *, by_score: bool) -> str:
        """The action for a score. `by_score` is false if a list or a rule set that score."""
        if in_force.action == "observe":
            return "observe"
        if score < in_force.spam_score:
            return "accept"
        if in_force.chosen_action != "reject":
            return in_force.chosen_action
        # Blocked mail needs no evidence from a model.
        support = self._support if by_score else RejectSupport(True, in_force.spam_score)
        least = in_force.rejects_from(*support)
        return "tag" if least is None or score < least else "reject"

    def _reason_to_spare(
        self, in_force: InForce, recipients: list[str], envelope: Envelope, findings: Findings
    ) -> str:
        """Why mail for these recipients may only be tagged, or ""."""
        if findings.undecided and _allows(in_force, [findings.undecided]):
            return "unverified"
        users = (address.partition("@")[0].partition("+")[0] for address in recipients)
        if not ROLE_ACCOUNTS.isdisjoint(users):
            return "postmaster"
        return "forwarder" if envelope.client in self._forwarders else ""


def _allows(in_force: InForce, senders: Sequence[str]) -> bool:
    return any(lists.allow.best_match(senders, ()) for lists in in_force.lists)


def _listed(in_force: InForce, envelope: Envelope, findings: Findings) -> dict[str, float]:
    """What the first lists that cover the message say: the recipient's own, then the site's."""
    clients = (envelope.client, findings.origin)
    for allow, block in in_force.lists:
        allowed = allow.best_match([findings.proven], clients)
        blocked = block.best_match([*findings.authors, envelope.sender], clients)
        if allowed and not (blocked and blocked > allowed):
            return {"allowed-sender" if allowed.is_sender else "allowed-network": ALLOWED_SCORE}
        maybe = allow.best_match([findings.undecided], ())
        if blocked and not (maybe and maybe >= blocked):
            return {"blocked-sender" if blocked.is_sender else "blocked-network": BLOCKED_SCORE}
        if maybe:
            break
    return {}


def _merge_verdicts(ranked: list[Verdict]) -> list[Verdict]:
    """Join the verdicts, most lenient first, that need no headers of their own.

    A mail server withholds a message from all its recipients or from none. So if it is delivered
    to some, it is only tagged for the others.
    """
    first = ranked[0]
    is_spared = first.decision.action == "tag" and ranked[-1].decision.action in WITHHOLDING
    if is_spared and not first.decision.spared:
        first = first._replace(decision=first.decision._replace(spared="recipients"))
    others: dict[object, Verdict] = {}
    for decision, recipients in ranked[1:]:
        if decision.action == first.decision.action or first.decision.action in FLAGGING:
            first.recipients.extend(recipients)
            continue
        if decision.action in WITHHOLDING:
            decision = Decision("tag", decision.judged, decision.required, "recipients", 1.0)
        key = decision.action, decision.required, decision.reason
        others.setdefault(key, Verdict(decision, [])).recipients.extend(recipients)
    return [first, *others.values()]
