"""Races popsim on `host` over jobs drawn from a seed. Exits with 1 if it fails or is wrong on any."""

import argparse
import secrets
import sys
from pathlib import Path

from .. import measure
from . import CASES_OF_A_KIND, KINDS, case, deal, summary
from .race import race


def main() -> int:
    parser = argparse.ArgumentParser(prog="breadth", description=__doc__)
    parser.add_argument("popsim", type=Path, help="the binary; tools/bench/breadth supplies it")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: a new one")
    parser.add_argument("--count", type=int, help=f"cases in all; default: {CASES_OF_A_KIND} of each kind")
    parser.add_argument("--only", default="", metavar="KIND", help=f"or a prefix, of: {', '.join(KINDS)}")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save the inputs, as DIR/KIND/NUMBER/*.npy")
    arguments = parser.parse_args()

    kinds = [kind for kind in KINDS if kind.startswith(arguments.only)]
    if not kinds:
        parser.error(f"no kind starts with {arguments.only!r}")
    count = CASES_OF_A_KIND * len(kinds) if arguments.count is None else arguments.count
    if count < 1 or arguments.seed < 0:
        parser.error("the count must be positive, and the seed not negative")
    if not arguments.popsim.is_file():
        parser.error(f"there is no binary at {arguments.popsim}")

    print(f"Seed {arguments.seed}.\n", flush=True)
    results = []
    for kind, number in deal(kinds, count):
        drawn = case(arguments.seed, kind, number)
        print(f"{kind}/{number}: {drawn.workload.command} ({drawn.data})", file=sys.stderr)
        if arguments.keep:
            measure.save_inputs(drawn.workload, arguments.keep / kind / str(number))
        results.append(race(arguments.popsim, kind, number, drawn))

    print(summary.cases(results), summary.kinds(results), sep="\n\n")
    return 0 if all(result.seconds is not None for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
