"""How a sort's cycles and memory change with the tiles and the exchange's bandwidth.

pip install matplotlib
python sweep.py sweep.png
python sweep.py sweep.png --dask tcp://SCHEDULER:8786    # on a cluster whose workers have popsim
"""

import argparse
import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import popsim
from matplotlib.figure import Figure

KEYS = 1_000_000
TILES = [32, 64, 128, 256, 512, 1024]
BYTES_PER_CYCLE = [1, 4, 16]
TARGETS = [
    popsim.Target("mk2", tiles_per_ipu=tiles, exchange_bytes_per_cycle=bandwidth)
    for bandwidth in BYTES_PER_CYCLE
    for tiles in TILES
]


def job() -> None:
    """It makes its own data, so that only the function travels to a worker."""
    popsim.sort(np.random.default_rng(0).standard_normal(KEYS, np.float32))


def plot(rows: list[popsim.SweepRow]) -> Figure:
    figure = Figure(figsize=(10, 4), layout="constrained")
    figure.suptitle(f"Sorting {KEYS:,} float32 keys on an Mk2, host transfers included")
    cycles, memory = figure.subplots(1, 2, sharex=True)

    for line, bandwidth in enumerate(BYTES_PER_CYCLE):
        own = rows[line * len(TILES) :][: len(TILES)]
        # Later marks are smaller, so that equal points all show.
        style = {"label": f"{bandwidth} B/cycle", "marker": "o", "markersize": 10 - 3 * line}
        cycles.plot(TILES, [(row["cycles"] or math.nan) / 1e6 for row in own], **style)
        memory.plot(TILES, [row["max_tile_bytes"] / 1024 for row in own], **style)
    memory.axhline(TARGETS[0].bytes_per_tile / 1024, color="grey", linestyle="--", label="a tile's memory")

    cycles.set(title="Time, where it fits", ylabel="million cycles", ylim=0)
    memory.set(title="The fullest tile", ylabel="KiB", ylim=0)
    for axes in cycles, memory:
        axes.set(xscale="log", xlabel="tiles")
        axes.set_xticks(TILES, map(str, TILES))
        axes.minorticks_off()
        axes.grid(alpha=0.3)
        axes.legend()
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description="Sweeps tiles and exchange bandwidth, and plots the cost.")
    parser.add_argument("picture", type=Path, help="the file to write, such as sweep.png")
    parser.add_argument("--dask", metavar="ADDRESS", help="the scheduler of a Dask cluster to run on")
    arguments = parser.parse_args()

    if arguments.dask:
        from distributed import Client

        with Client(arguments.dask) as client:
            rows = popsim.sweep(job, TARGETS, client.get_executor())
    else:
        with ThreadPoolExecutor(popsim.get_num_threads()) as threads:
            rows = popsim.sweep(job, TARGETS, threads)
    plot(rows).savefig(arguments.picture, dpi=120)


if __name__ == "__main__":
    main()
