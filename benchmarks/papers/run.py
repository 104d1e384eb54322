"""Train both papers' models to the end on public corpora: python -m benchmarks.papers.run [coding] [assertion]

It takes about two hours on two cores. Results are kept under benchmarks/runs/papers. If it is interrupted, run
it again to resume.
"""

import argparse
import multiprocessing
import os
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from benchmarks.harness import MULTILINGUAL, ROOT, RUNS, kept
from benchmarks.papers import assertion, coding

PARTS = {"coding": coding, "assertion": assertion}


def run_job(part, name, options):
    """Run one training, unless its result is already kept, and return the result."""
    folder = options.out / part / name
    return kept(folder / "result.json", lambda: PARTS[part].JOBS[name](options, folder))


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help="coding or assertion; both, if none is named")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data")
    parser.add_argument("--out", type=Path, default=RUNS / "papers")
    parser.add_argument("--encoder", default=MULTILINGUAL)
    parser.add_argument("--jobs", type=int, default=1, help="trainings at once; one GPU can serve one for each core")
    parser.add_argument("--only", nargs="+", metavar="MODEL", help="train only these, such as linear-pooled")
    parser.add_argument("--trial", action="store_true", help="a few rows and one epoch, to check that it all runs")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    options.out /= "trial" if options.trial else ""
    return options


def main():
    options, started = parse_options(), time.monotonic()
    if options.jobs > 1:
        os.environ |= {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    results = {part: {} for part in options.parts}
    # Each training has a new process, because some of them patch crossward.
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        jobs = {
            pool.submit(run_job, part, name, options): (part, name)
            for part in results
            for name in PARTS[part].JOBS
            if not options.only or name in options.only
        }
        for job in as_completed(jobs):
            part, name = jobs[job]
            if error := job.exception():
                traceback.print_exception(error)
            else:
                results[part][name] = job.result()
            print(f"{part} {name} {'failed' if error else 'done'} at {time.monotonic() - started:.0f} s", flush=True)
    if sum(map(len, results.values())) < len(jobs):
        sys.exit("Some trainings failed. The others are kept.")
    for part in () if options.only else results:
        PARTS[part].report(options, results[part])


if __name__ == "__main__":
    main()
