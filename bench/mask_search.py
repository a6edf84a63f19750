"""Our whale search for a mask against mealpy's, with the same fitness and number of evaluations.

    python -m bench.mask_search $BALEEN_CORPORA/tables/spambase.data

mealpy needs numpy 1, so the first run installs it in a virtual environment of its own. Each side
runs in a fresh process on one thread, and only the search itself is timed, in CPU seconds.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from baleen_trainer.optimizers.search import HIGH, LOW, Floats
from baleen_trainer.selectors.fitness import LeastSquares
from baleen_trainer.selectors.search import MaskFitness, Masks, search_mask

ROOT = Path(__file__).resolve().parent.parent
REQUIREMENTS = ("mealpy==3.0.3", "scikit-learn")
POPULATION, GENERATIONS, SEEDS = 30, 100, 10

Search = Callable[[MaskFitness, int, int], float]


def ours(fitness: MaskFitness, n: int, seed: int) -> float:
    return search_mask(
        "woa", fitness, n, population=POPULATION, generations=GENERATIONS, seed=seed
    ).fitness


def theirs(fitness: MaskFitness, n: int, seed: int, *, binary: bool) -> float:
    """With mealpy's own binary variables, or with real ones that are read as we read them."""
    mealpy = import_module("mealpy")

    def cost(position: Floats) -> float:
        mask = position > 0
        return float(fitness(mask[None])[0]) if mask.any() else 1.0

    bounds = mealpy.TransferBinaryVar(n) if binary else mealpy.FloatVar([LOW] * n, [HIGH] * n)
    problem = {"obj_func": cost, "bounds": bounds, "minmax": "min", "log_to": None}
    # Our generations count the first population, and its epochs don't.
    whales = mealpy.WOA.OriginalWOA(epoch=GENERATIONS - 1, pop_size=POPULATION)
    return float(whales.solve(problem, seed=seed).target.fitness)


SIDES: dict[str, Search] = {
    "Baleen": ours,
    "mealpy, real variables": partial(theirs, binary=False),
    "mealpy, binary variables": partial(theirs, binary=True),
}


def measure(search: Search, table: Path) -> dict[str, float]:
    """Means over the seeds."""
    cells = np.loadtxt(table, delimiter=",")
    fitness = LeastSquares(cells[:, :-1], cells[:, -1].astype(np.intp))
    batches = []

    def counted(masks: Masks) -> Floats:
        batches.append(len(masks))
        return fitness(masks)

    search(fitness, cells.shape[1] - 1, 0)  # imports and warms up
    started = time.process_time()
    costs = [search(counted, cells.shape[1] - 1, seed) for seed in range(SEEDS)]
    return {
        "seconds": (time.process_time() - started) / SEEDS,
        "evaluations": sum(batches) / SEEDS,
        "cost": float(np.mean(costs)),
        "spread": float(np.std(costs, ddof=1)),
    }


def mealpy_python(folder: Path) -> Path:
    python = folder / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *REQUIREMENTS], check=True)
    return python


def run_side(python: Path, side: str, table: Path) -> dict[str, float]:
    path = os.pathsep.join(str(ROOT / part) for part in (".", "core", "trainer"))
    output = subprocess.check_output(
        [python, "-m", "bench.mask_search", table, "--side", side],
        env={**os.environ, "PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"},
    )
    figures: dict[str, float] = json.loads(output)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path, help="Spambase, or a table in its layout")
    parser.add_argument("--venv", type=Path, default=Path.home() / ".cache/baleen/mealpy")
    parser.add_argument("--side", choices=SIDES, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.side:
        print(json.dumps(measure(SIDES[args.side], args.table)))
        return
    peer = mealpy_python(args.venv)
    results = {
        side: run_side(Path(sys.executable) if search is ours else peer, side, args.table)
        for side, search in SIDES.items()
    }
    print("| Search | Fitness evaluations | CPU | Against Baleen | Cost of the mask |")
    print("| --- | --- | --- | --- | --- |")
    for side, result in results.items():
        ratio = result["seconds"] / results["Baleen"]["seconds"]
        print(
            f"| {side} | {result['evaluations']:,.0f} | {1000 * result['seconds']:.0f} ms "
            f"| {ratio:.1f}x | {result['cost']:.4f} ± {result['spread']:.4f} |"
        )


if __name__ == "__main__":
    main()
