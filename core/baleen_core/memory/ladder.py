"""Memory's ruling on a message. The daemon, training and replays all ask here.

The first step that applies decides, and docs/memory.md has the same table:

1. `rescued`: a recipient rescued this sender, and no more people object than rescued. It passes.
2. `reply`: it answers a user's message, and its sender wasn't reported since. It passes.
3. `reported`: every recipient objects to it. It is spam.
4. `campaign`: the administrator objects to it. It is spam.
5. Otherwise people's reports add bounded points, which fade, and which kept mail weighs against.

To object is to have reported a near copy, a stranger, a newsletter or a list that one never joined,
or to have insisted; and not to have written to the sender since.
"""

from collections.abc import Sequence
from typing import NamedTuple

from baleen_core.memory import history
from baleen_core.memory.entries import MAX_RECIPIENTS, Store
from baleen_core.memory.relevant_reports import RelevantReports
from baleen_core.memory.traits import PROVEN, Person, Traits, as_proven
from baleen_core.model.score import PASSING
from baleen_core.sender.facts import Recollection, Ruling


class Outcome(NamedTuple):
    ruling: Ruling = ""
    points: float = 0.0

    def severity(self) -> tuple[int, float]:
        """A sort key that puts the most lenient outcome first."""
        return -1 if self.ruling in PASSING else int(bool(self.ruling)), self.points


def recall(store: Store, traits: Traits, recipients: Sequence[Person], day: int) -> Recollection:
    """All that memory holds about a message: its ruling, and its sender's history."""
    address, domain, network = history.before_today(store, traits, day)
    outcome = decide(store, traits, recipients, day)
    return Recollection(
        ruling=outcome.ruling,
        report_points=outcome.points,
        mature=history.is_mature(store) and bool(traits.address),
        address_good=address.good,
        address_bad=address.bad,
        domain_good=domain.good,
        domain_bad=domain.bad,
        network_good=network.good,
        network_bad=network.bad,
        written_to=history.is_correspondent(store, traits, day),
        proven=traits.origin == PROVEN,
        thread=bool(history.thread_of(store, traits)),
        met=bool(address.day),
        returning=history.is_returning(store, traits, day),
        own_bounce=traits.returned is not None and history.was_sent(store, *traits.returned, day),
    )


def decide(store: Store, traits: Traits, recipients: Sequence[Person], day: int) -> Outcome:
    """Apply the steps above. Mail that DNS failed to check fares no worse than if proven."""
    outcome = _decide(RelevantReports(store, traits, day), recipients)
    if traits.undecided:
        if_proven = _decide(RelevantReports(store, as_proven(traits), day), recipients)
        return min(outcome, if_proven, key=Outcome.severity)
    return outcome


def _decide(reports: RelevantReports, recipients: Sequence[Person]) -> Outcome:
    """Take the steps in order. A message has one verdict, so all must object to junk it."""
    sent_on = history.day_of_original(reports.store, reports.traits, recipients, reports.day)
    users = list(dict.fromkeys(address for _, address in recipients))
    if not reports.concerns(users):
        return Outcome("reply" if sent_on else "")
    rescuers = [user for user in users if reports.label(user).good]
    others = [user for user in users if user not in rescuers]
    objectors = [user for user in others if reports.objects(user)]
    by_administrator = bool(others or not users) and reports.administrator_objects(users)

    if rescuers and len(rescuers) >= len(objectors) + by_administrator:
        return Outcome("rescued")
    if sent_on and not (users and all(reports.reported_since(user, sent_on) for user in users)):
        return Outcome("reply")
    if 0 < len(users) == len(objectors) <= MAX_RECIPIENTS:
        return Outcome("reported")
    if by_administrator:
        return Outcome("campaign")
    return Outcome(points=round(reports.evidence(users), 1))
