"""Prints a table of popsim's times and its peers'. Exits with 1 if popsim fails or is wrong."""

import argparse
import subprocess
import sys
from pathlib import Path

from . import growth, measure, table
from .measure import Timing, report
from .workload import Answer, Peer, Workload
from .workloads import WORKLOADS


def time_peers(name: str, workload: Workload) -> list[tuple[Peer, Timing]]:
    """The peers that count: an exact one must give the same answer as the first."""
    timed: list[tuple[Peer, Timing]] = []
    for index, peer in enumerate(workload.peers):
        try:
            timing = measure.peer(name, index)
        except ModuleNotFoundError:
            if not peer.optional:
                raise
            report(peer.name, "not installed")
            continue
        agrees = not timed or workload.agree(timing.answer, timed[0][1].answer)
        report(peer.name, f"{timing.seconds * 1000:9.3f} ms{'' if agrees else ', with another answer'}")
        if agrees or not peer.exact:
            timed.append((peer, timing))
    return timed


def time_popsim(binary: Path, workload: Workload, target: str, expected: Answer) -> Timing | None:
    try:
        timing = measure.popsim(binary, workload, target)
    except subprocess.CalledProcessError:
        report(f"popsim on {target}", "failed")
        return None
    right = workload.agree(timing.answer, expected)
    report(f"popsim on {target}", f"{timing.seconds * 1000:9.3f} ms" if right else "gave a wrong answer")
    return timing if right else None


def compare(binary: Path, name: str) -> list[table.Row]:
    print(name, file=sys.stderr)
    workload = WORKLOADS[name]()
    timed = time_peers(name, workload)
    host, mk2 = (time_popsim(binary, workload, target, timed[0][1].answer) for target in ("host", "mk2"))
    memcpy = measure.memcpy_seconds(workload)
    fastest = min(((peer, timing) for peer, timing in timed if peer.exact), key=lambda pair: pair[1].seconds)
    shown = [fastest, *((peer, timing) for peer, timing in timed if not peer.exact)]
    return [table.Row(name, peer.name, timing.seconds, memcpy, host, mk2) for peer, timing in shown]


def main() -> int:
    parser = argparse.ArgumentParser(prog="compare", description=__doc__)
    parser.add_argument("popsim", type=Path, help="the binary; tools/bench/run supplies it")
    parser.add_argument("--only", default="", metavar="PREFIX", help=f"of: {', '.join(WORKLOADS)}")
    parser.add_argument(
        "--growth", action="store_true", help="compare popsim with itself at 10 times the size"
    )
    arguments = parser.parse_args()
    names = [name for name in WORKLOADS if name.startswith(arguments.only)]
    if not names:
        parser.error(f"no workload starts with {arguments.only!r}")
    if arguments.growth:
        print(growth.markdown(arguments.popsim, names))
        return 0
    rows = [row for name in names for row in compare(arguments.popsim, name)]
    print(table.markdown(rows))
    return 0 if all(row.host and row.mk2 for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
