"""Telling a person's move from a server's filing, by comparing two looks at one mailbox.

Where a message lies proves nothing. Another filter may have put it in Junk, and flagged mail stays
in the inbox if the server has no rule for it, or Baleen only observes. So a report needs a move:

1. The last look found the message on one side of Junk, and now it has turned up on the other.
2. Or it came and was moved between two looks. It then left a trace, which is an unused UID in the
   folder that its verdict sends it to. Mail that was deleted or fetched by POP3 leaves one too.
   Where that happens, a trace counts only if the server has not lately filed against a verdict by
   itself, and for a move into Junk only if the message has been read.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import msgspec

from baleen_core.days import DAY_SECONDS

DISTRUST_DAYS = 7
FIRST_LOOK_SECONDS = 3600

# "kept" is any folder of wanted mail. "away" is Trash, or a folder whose name leaves doubt.
Side = Literal["junk", "kept", "away"]
_DUE: tuple[Side, Side] = ("junk", "kept")


class Sighting(NamedTuple):
    """A scanned message that is new in some folder."""

    key: bytes  # the same for all copies of one delivery
    scanned: int  # when Baleen gave its verdict
    due: Side | None  # where the verdict files it. None if only observed, or filters disagree.
    side: Side
    in_inbox: bool
    folder: str
    uid: int
    is_read: bool = False
    by_machine: bool = False  # It may be here through no person's doing, even if it was moved.


class Known(msgspec.Struct, array_like=True, frozen=True):
    """Where an earlier look found a message, and when Baleen scanned it."""

    side: Side
    scanned: int


class MailboxHistory(msgspec.Struct):
    """What earlier looks at a mailbox found. It holds no address and no text."""

    messages: dict[bytes, Known] = {}
    # When mail that was due on each side last turned up on the other without leaving a trace.
    misfiled: dict[Side, float] = {}
    vanished: float = 0  # when there were last more traces than messages to explain them
    looked: float = 0  # when the last look was

    def is_filed_by_verdict(self, due: Side, now: float) -> bool:
        """Whether the server has lately put mail that was due on this side nowhere else."""
        return not _is_lately(self.misfiled.get(due, 0), now)


def find_moves(
    history: MailboxHistory, sightings: Sequence[Sighting], traces: Mapping[Side, int], now: float
) -> list[Sighting]:
    """The sightings that are reports. `history` is brought up to date.

    `traces` counts the messages that came to Junk ("junk") and to the inbox ("kept") since the last
    look, and are gone from there.
    """
    by_key: dict[bytes, list[Sighting]] = {}
    for sighting in sightings:
        by_key.setdefault(sighting.key, []).append(sighting)
    moves, first_seen = [], []
    older_mail_moved = any(key in history.messages for key in by_key)
    for key, copies in by_key.items():
        # Mail that is on both sides counts as wanted.
        latest = min(copies, key=lambda copy: ("kept", "junk", "away").index(copy.side))
        if (known := history.messages.get(key)) is None:
            if not any(map(_is_where_due, copies)):
                first_seen.append(latest)
        elif latest.side == "away":
            continue
        elif (known.side == "junk") != (latest.side == "junk"):
            moves.append(latest)
        history.messages[key] = Known(latest.side, latest.scanned)
    misplaced = {due: [one for one in first_seen if one.due == due] for due in _DUE}
    if history.looked and any(traces.get(due, 0) > len(misplaced[due]) for due in _DUE):
        history.vanished = now
    for due in _DUE:
        moves += _quick_moves(
            history, due, misplaced[due], traces.get(due, 0), now, older_mail_moved=older_mail_moved
        )
    history.looked = now
    return [move for move in moves if not move.by_machine]


def _is_where_due(sighting: Sighting) -> bool:
    return sighting.in_inbox if sighting.due == "kept" else sighting.side == sighting.due


def _quick_moves(
    history: MailboxHistory,
    due: Side,
    misplaced: list[Sighting],
    traces: int,
    now: float,
    *,
    older_mail_moved: bool,
) -> list[Sighting]:
    """Of the new messages that aren't where they were due, those that people have moved.

    If `older_mail_moved` too, that may have left a trace on its way.
    """
    crossed = [one for one in misplaced if one.side not in (due, "away")]
    files_by_verdict = history.is_filed_by_verdict(due, now)
    if len(crossed) > traces:
        history.misfiled[due] = now
    # A false report of spam could junk wanted mail, so in doubt it takes a sign of a person.
    likely = [one for one in crossed if one.is_read or due == "junk"]
    accounted_for = len(misplaced) == traces
    if not history.looked and any(now - one.scanned > FIRST_LOOK_SECONDS for one in crossed):
        # The traces of a first look go back years, so for old mail they must match exactly.
        if not accounted_for:
            history.misfiled[due] = now
        return likely if accounted_for else []
    if accounted_for and not _is_lately(history.vanished, now):
        return crossed if files_by_verdict or not older_mail_moved else []
    return likely if files_by_verdict and len(likely) <= traces else []


def _is_lately(moment: float, now: float) -> bool:
    return now - moment <= DISTRUST_DAYS * DAY_SECONDS
