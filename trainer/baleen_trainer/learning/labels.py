"""Which mail is learned, under which label, and how much each label weighs.

A person's label counts in full. Mail that lies where Baleen put it has only Baleen's verdict for a
label, which is doubted by how close the call was and by how many mistakes the users report.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from scipy.special import expit

from baleen_core.model.manifest import DEFAULT_BUDGET
from baleen_trainer import tuning
from baleen_trainer.features.examples import Example, in_order
from baleen_trainer.learning.thresholds import chance_mislabelled, odds_of


def choose(
    filed: Iterable[Example],
    reported: Sequence[Example],
    now: float,
    budget: float = DEFAULT_BUDGET,
) -> list[Example]:
    """Return the examples to learn: each message once, oldest first, with its label's weight.

    `filed` is the mail in the folders, and `reported` is in the order of reporting.
    """
    chosen: dict[bytes, Example] = {}
    for example in filed:
        known = chosen.setdefault(example.features.identity, example)
        if known.spam and not example.spam:
            chosen[example.features.identity] = replace(example, arrival=known.arrival)
    corrections = [*_unreported_moves(chosen, reported), *reported]
    _apply_reports(chosen, _without_dislikes(chosen, corrections))

    # Junk that a rule or a user's report filed, and the rest of a rescued sender's, says nothing.
    rescued = {r.features.traits.address for r in reported if r.flagged and not r.spam} - {b""}
    examples = [
        e
        for e in in_order(chosen.values())
        if not (e.spam and e.unconfirmed and (e.overruled or e.features.traits.address in rescued))
    ]
    unreported = _unreported(examples, budget)
    return [_with_doubt(e, unreported, now, budget) if e.unconfirmed else e for e in examples]


def _odds_on_arrival(example: Example, budget: float) -> float:
    """The odds of spam that Baleen gave the message when it arrived."""
    verdict = example.features.verdict
    if verdict is None or verdict.overruled:
        return -float("inf")
    return float(odds_of(verdict.score, budget))


def _unreported(examples: Sequence[Example], budget: float) -> float:
    """Estimate the share of mistakes that nobody reports, from likely spam that passed."""
    passed = ((_odds_on_arrival(e, budget), e.spam) for e in examples if not e.flagged)
    close = [(odds, spam) for odds, spam in passed if odds > 0]
    expected = sum(expit(odds) for odds, _ in close) + tuning.FEW_CLOSE_CALLS
    return max(1 - sum(spam for _, spam in close) / float(expected), tuning.LEAST_UNREPORTED)


def _with_doubt(example: Example, unreported: float, now: float, budget: float) -> Example:
    """Weigh down an unconfirmed label by the chance that Baleen's verdict was wrong."""
    # Few people read their Junk, however well they report what reaches the inbox.
    error_rate = 1.0 if example.spam else unreported
    doubt = float(chance_mislabelled(_odds_on_arrival(example, budget), example.spam, error_rate))
    weight = 0.0 if example.is_in_grace(now) else max(1 - doubt / tuning.MOST_DOUBT, 0.0)
    return replace(example, error_rate=error_rate, doubt=doubt, weight=weight)


def _without_dislikes(chosen: dict[bytes, Example], reported: Sequence[Example]) -> list[Example]:
    """Drop the spam reports that one user alone makes about a sender whom others keep.

    Return the other reports. The disliked messages are also removed from `chosen`.
    """
    junked = {report.features.identity for report in reported if report.spam}
    kept = Counter(
        sender
        for identity, e in chosen.items()
        if not e.spam and identity not in junked
        for sender in _senders(e)
    )
    objectors: defaultdict[bytes, list[str | None]] = defaultdict(list)
    for report in reported:
        for sender in _senders(report) if report.spam else ():
            objectors[sender].append(report.reporter)

    def is_a_dislike(report: Example) -> bool:
        address, origin = report.features.traits.address, report.features.list_or_domain
        # Spam comes through lists too, so it takes more reports to show that the list is meant.
        senders = [address, origin] if len(objectors[origin]) > tuning.REGULAR_MAIL else [address]
        alone = any(len(set(objectors[s])) == 1 and kept[s] >= tuning.REGULAR_MAIL for s in senders)
        return alone and report.spam and not report.for_everyone

    dislikes = {report.features.identity for report in reported if is_a_dislike(report)}
    for identity in dislikes:
        chosen.pop(identity, None)
    return [report for report in reported if report.features.identity not in dislikes]


def _senders(example: Example) -> set[bytes]:
    return {example.features.traits.address, example.features.list_or_domain} - {b""}


def _unreported_moves(chosen: dict[bytes, Example], reported: Sequence[Example]) -> list[Example]:
    """Return the mail whose folder contradicts its verdict, as one more user's reports.

    A person may have moved it. But one user's own rule may have, or no rule filed it in Junk, so
    the cap on each user's reports must apply.
    """
    known = {report.features.identity for report in reported}
    silent = [e for identity, e in chosen.items() if e.corrected and identity not in known]
    return [replace(example, reporter="") for example in in_order(silent)]


def _apply_reports(chosen: dict[bytes, Example], reported: Sequence[Example]) -> None:
    """Let reports override the folders in `chosen`, up to a cap for each of several users."""
    sizes = Counter(example.spam for example in chosen.values())
    made: Counter[tuple[str | None, bool]] = Counter()
    for report in reversed(reported):
        identity = report.features.identity
        filed = chosen.get(identity)
        made[report.reporter, report.spam] += not report.for_everyone
        most = max(tuning.REPORTS_EACH, tuning.REPORTS_SHARE * sizes[report.spam])
        if report.for_everyone or made[report.reporter, report.spam] <= most:
            chosen[identity] = replace(report, arrival=filed.arrival if filed else report.arrival)
        elif filed and (filed.spam == report.spam or filed.flagged):
            # The folder shows the same person's move, and must not get round the cap.
            del chosen[identity]
