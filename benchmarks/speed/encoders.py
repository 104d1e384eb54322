"""Training and coding at the paper's shape, beside plain transformers. It uses a GPU if there is one.

python -m benchmarks.speed.encoders [training] [coding] [memory] [--encoder NAME]
"""

import argparse
import json
import resource
import subprocess
import sys
import time

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.harness import BERT_BASE, MINILM, RUNS, kept
from benchmarks.speed.notes import PAPER_CODES
from benchmarks.speed.workloads import Workloads
from crossward.encoding import devices

ALL_CODES, PAPER_NOTES_READ = 74_719, 498_769 * 100
DEVICE = devices.pick_device()
MIXED = devices.has_bfloat16(DEVICE)
ON_GPU = DEVICE.type != "cpu"


def baselines(job):
    times = 1 if job == "training" else 2
    cases = {
        "padded": lambda work: work.baseline(job, 4 * times, padding="max_length"),
        "usual": lambda work: work.baseline(job, 48 * times, mixed=ON_GPU and MIXED),
    }
    in_bfloat16 = {"usual, in bfloat16": lambda work: work.baseline(job, 48 * times, mixed=True)}
    return cases | (in_bfloat16 if MIXED and not ON_GPU else {})


def in_float32(cases):
    """As on a processor that has no bfloat16."""
    return {f"{name}, in float32": case for name, case in cases.items() if MIXED and not ON_GPU}


_TRAINING = {
    "exact loss (paper recipe)": Workloads.paper_training,
    "sampled loss (default)": Workloads.default_training,
}
_CODING = {"paper recipe": Workloads.paper_coding, "default": Workloads.default_coding}
PARTS = {
    "training": baselines("training") | _TRAINING | in_float32(_TRAINING),
    "coding": baselines("coding") | _CODING | in_float32(_CODING),
    "memory": {
        "default, one note of 4,096 tokens": Workloads.long_note,
        "paper recipe, eight notes cut to 512 tokens": lambda work: work.paper_training(8, 4096),
    },
}


def seconds_of(run):
    started = time.perf_counter()
    run()
    if ON_GPU:
        torch.accelerator.synchronize()
    return time.perf_counter() - started


def product_rate(dtype):
    """Operations a second in the best of a few large matrix products."""
    size = 8192 if ON_GPU else 1536
    matrix = torch.randn(size, size, device=DEVICE).to(dtype)
    return 2 * size**3 / min(seconds_of(lambda: matrix @ matrix) for _ in range(5))


def measure(part, name, encoder):
    """In a process of its own. The first call warms up and counts the matrix products, and the second is timed."""
    plain = name.endswith("float32") or name == "padded" or (name == "usual" and not ON_GPU) or not MIXED
    if plain:
        devices.has_bfloat16 = lambda device: False
    notes, run = PARTS[part][name](Workloads(encoder, ALL_CODES if part == "memory" else PAPER_CODES, DEVICE))
    with FlopCounterMode(display=False) as counter:
        run()
    seconds = seconds_of(run)
    peak = (
        torch.accelerator.max_memory_allocated() if ON_GPU else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
    )
    rate = product_rate(torch.float32 if plain else torch.bfloat16)
    share = counter.get_total_flops() / seconds / rate
    return {"notes_a_second": notes / seconds, "peak_gib": peak / 2**30, "share": share, "gflops": rate / 1e9}


def report(part, encoder):
    def measured(name):
        command = [sys.executable, "-m", __spec__.name, part, "--encoder", encoder, "--case", name]
        path = RUNS / "speed" / f"{part} {DEVICE.type} {encoder.rpartition('/')[2]} {name}.json"
        return kept(path, lambda: json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))

    results = {name: measured(name) for name in PARTS[part]}
    print(f"{part}, {encoder} on {DEVICE}")
    for name, each in results.items():
        rate = each["notes_a_second"]
        ratios = [
            f"{rate / results[other]['notes_a_second']:.1f} x {other}"
            for other in ("usual", "padded")
            if other in results
        ]
        hours = [f"{PAPER_NOTES_READ / rate / 3600:,.0f} h for the paper's 100 epochs"] * (part == "training")
        costs = (
            f"{rate:.1f} notes/s",
            f"{each['peak_gib']:.1f} GiB",
            f"{each['share']:.0%} of {each['gflops']:.0f} GFLOPS",
        )
        print(f"  {name}: {', '.join([*costs, *ratios, *hours])}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--encoder", help="bert-base on a GPU and for `memory`, and otherwise MiniLM")
    parser.add_argument("--case", help=argparse.SUPPRESS)
    given = parser.parse_args()
    for part in given.parts:
        encoder = given.encoder or (BERT_BASE if ON_GPU or part == "memory" else MINILM)
        print(json.dumps(measure(part, given.case, encoder))) if given.case else report(part, encoder)
