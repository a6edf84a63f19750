"""Replay every stream under each kind of user, and print the table of docs/benchmarks.md.

BALEEN_CORPORA=DIR python -m bench.replay [SCENARIO...]
"""

import json
import subprocess
import sys

from bench.streams import STREAMS, index_of

SCENARIOS = {
    "all": ("All mistakes reported", ["--reported", "1"]),
    "some": ("20% reported", ["--reported", "0.2"]),
    "none": ("None reported", ["--reported", "0"]),
    "wrong": ("All reported, 5% of reports wrong", ["--reported", "1", "--wrong", "0.05"]),
    "small": ("1,000 messages learned, 20% reported", ["--reported", "0.2", "--learned", "1000"]),
}
Counts = dict[str, dict[str, int]]


def replay(stream: str, options: list[str]) -> Counts:
    command = [sys.executable, "-m", "baleen_trainer", "evaluate", "--replay", "--json", *options]
    done = subprocess.run(
        [*command, "--index", index_of(stream)], stdout=subprocess.PIPE, check=True
    )
    counts: Counts = json.loads(done.stdout)
    return counts


def row(title: str, runs: list[Counts], false_positives: str, misses: str) -> str:
    def pooled(name: str) -> str:
        count, total = (sum(run[name][part] for run in runs) for part in ("count", "total"))
        return f"{count / total:.2%} ({count:,})"

    each = [run[misses] for run in runs]
    cells = [
        pooled(false_positives),
        pooled(misses),
        *(f"{c['count'] / c['total']:.1%}" for c in each),
    ]
    return f"| {title} | {' | '.join(cells)} |"


def main(chosen: list[str]) -> None:
    print(f"| Users | False positives | Spam missed | {' | '.join(STREAMS)} |")
    print("| --- " * (3 + len(STREAMS)) + "|")
    for number, scenario in enumerate(chosen):
        title, options = SCENARIOS[scenario]
        runs = [replay(stream, options) for stream in STREAMS]
        if number == 0 or scenario == "small":
            print(row("Frozen model", runs, "frozen_false_positives", "frozen_misses"))
        print(f"{scenario}: {json.dumps(dict(zip(STREAMS, runs, strict=True)))}", file=sys.stderr)
        print(row(title, runs, "true_false_positives", "misses"), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(SCENARIOS))
