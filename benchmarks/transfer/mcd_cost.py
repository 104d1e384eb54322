"""The time and memory of exact MCD on 30,000 by 30,000 random vectors, beside the bare matrix product."""

import json
import resource
import time

import numpy as np

from crossward.transfer.distance.mcd import mcd, quantiles
from crossward.transfer.distance.run import SHARES

VECTORS, WIDTH = 30_000, 384
BATCH_SIZE = 1000
REPEATS = 2


def product(a, b):
    """Into one block that is used again, since the whole would take 3.4 GiB and time to be given it."""
    block = np.empty((BATCH_SIZE, len(b)), np.float32)
    for start in range(0, len(a), BATCH_SIZE):
        np.matmul(a[start : start + BATCH_SIZE], b.T, out=block)


if __name__ == "__main__":
    a, b = np.random.default_rng(0).standard_normal((2, VECTORS, WIDTH), np.float32) + 0.5
    jobs = {"product": product, "mcd": mcd, "five_quantiles": lambda a, b: quantiles(a, b, levels=SHARES)}
    seconds = {name: [] for name in jobs}
    for _ in range(REPEATS):
        for name, job in jobs.items():
            started = time.process_time()
            job(a, b)
            seconds[name].append(time.process_time() - started)
    ratios = {name: min(times) / min(seconds["product"]) for name, times in seconds.items()}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(json.dumps({"cpu_seconds": seconds, "times_the_product": ratios, "peak_gib": peak}))
