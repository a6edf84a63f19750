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
from baleen_trainer.learning.thresholds import chance_of_slip, odds_of


def choose(
    filed: Iterable[Example],
    reported: Sequence[Example],
    now: float,
    budget: float = DEFAULT_BUDGET,
) -> list[Example]:
    """Each message once, oldest first. `reported` is in the order of reporting."""
    chosen: dict[bytes, Example] = {}
    for example in filed:
        known = chosen.setdefault(example.features.identity, example)
        if known.spam and not example.spam:
            chosen[example.features.identity] = replace(example, arrival=known.arrival)
    corrections = [*_silent_corrections(chosen, reported), *reported]
    _apply_reports(chosen, _without_dislikes(chosen, corrections))

    # Junk that a rule or a user's report filed, and the rest of a rescued sender's, says nothing.
    rescued = {r.features.traits.address for r in reported if r.flagged and not r.spam} - {b""}
    examples = [
        e
        for e in in_order(chosen.values())
        if not (e.spam and e.presumed and (e.overruled or e.features.traits.address in rescued))
    ]
    unreported = _unreported(examples, budget)
    return [_doubted(e, unreported, now, budget) if e.presumed else e for e in examples]


def _odds_given(example: Example, budget: float) -> float:
    """The odds of spam that Baleen gave the message when it arrived."""
    verdict = example.features.verdict
    if verdict is None or verdict.overruled:
        return -float("inf")
    return float(odds_of(verdict.score, budget))


def _unreported(examples: Sequence[Example], budget: float) -> float:
    """The share of mistakes that nobody reports, going by mail that passed but was likely spam."""
    passed = ((_odds_given(e, budget), e.spam) for e in examples if not e.flagged)
    close = [(odds, spam) for odds, spam in passed if odds > 0]
    expected = sum(expit(odds) for odds, _ in close) + tuning.FEW_CLOSE_CALLS
    return max(1 - sum(spam for _, spam in close) / float(expected), tuning.LEAST_UNREPORTED)


def _doubted(example: Example, unreported: float, now: float, budget: float) -> Example:
    # Few people read their Junk, however well they report what reaches the inbox.
    slip = 1.0 if example.spam else unreported
    doubt = float(chance_of_slip(_odds_given(example, budget), example.spam, slip))
    weight = 0.0 if example.is_in_grace(now) else max(1 - doubt / tuning.MOST_DOUBT, 0.0)
    return replace(example, slip=slip, doubt=doubt, weight=weight)


def _without_dislikes(chosen: dict[bytes, Example], reported: Sequence[Example]) -> list[Example]:
    """Take out, of `chosen` too, what one user alone calls spam from a sender whom others keep."""
    junked = {report.features.identity for report in reported if report.spam}
    kept = Counter(
        source
        for identity, e in chosen.items()
        if not e.spam and identity not in junked
        for source in _sources(e)
    )
    objectors: defaultdict[bytes, list[str | None]] = defaultdict(list)
    for report in reported:
        for source in _sources(report) if report.spam else ():
            objectors[source].append(report.reporter)

    def is_a_dislike(report: Example) -> bool:
        address, feed = report.features.traits.address, report.features.feed
        # Spam comes through lists too, so it takes more reports to show that the list is meant.
        sources = [address, feed] if len(objectors[feed]) > tuning.HABIT else [address]
        alone = any(len(set(objectors[s])) == 1 and kept[s] >= tuning.HABIT for s in sources)
        return alone and report.spam and not report.for_everyone

    dislikes = {report.features.identity for report in reported if is_a_dislike(report)}
    for identity in dislikes:
        chosen.pop(identity, None)
    return [report for report in reported if report.features.identity not in dislikes]


def _sources(example: Example) -> set[bytes]:
    return {example.features.traits.address, example.features.feed} - {b""}


def _silent_corrections(chosen: dict[bytes, Example], reported: Sequence[Example]) -> list[Example]:
    """Mail that lies against its verdict, unreported, as the reports of one more reporter.

    A person may have moved it. But so may one user's own rule, or no rule filed it in Junk, so it
    needs the cap.
    """
    known = {report.features.identity for report in reported}
    silent = [e for identity, e in chosen.items() if e.corrected and identity not in known]
    return [replace(example, reporter="") for example in in_order(silent)]


def _apply_reports(chosen: dict[bytes, Example], reported: Sequence[Example]) -> None:
    """A report overrides the folder. Of a user who is one of several, only the newest count."""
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
