"""The CPU that each column adds to the starter's on today's HTML mail, for `Group.microseconds`.

python -m bench.columns
"""

import copy
import time

from baleen_core import columns
from baleen_core.columns.analysis import Analysis
from baleen_core.columns.group import Column
from baleen_core.message import parse
from baleen_core.model.model import STARTER, Model
from bench.peers.loads import html_mail

LEAST_MICROSECONDS = 5
REPEATS = 3


def microseconds(column: Column, analyses: list[Analysis]) -> float:
    fresh = list(map(copy.copy, analyses))
    started = time.thread_time()
    for analysis in fresh:
        column(analysis)
    return 1e6 * (time.thread_time() - started) / len(fresh)


def main() -> None:
    starter, analyses = Model.load(STARTER), [Analysis(parse(raw)) for raw in html_mail()]
    for analysis in analyses:
        starter.row(analysis)  # Every mask has these columns, so the work that they share is free.
    for group in columns.GROUPS.values():
        for name, column in group.columns.items() if group.in_default else ():
            least = min(microseconds(column, analyses) for _ in range(REPEATS))
            if least >= LEAST_MICROSECONDS:
                print(f"{least:6.0f}  {name}")


if __name__ == "__main__":
    main()
