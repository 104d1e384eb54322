"""A frozen encoder under int8 and ONNX Runtime, beside crossward's own path: python -m benchmarks.speed.runtimes

It needs `pip install onnx onnxruntime`, which crossward does not depend on. The coder that
`python -m benchmarks.coding.run codiesp-en` trained codes the test notes under each runtime. Times are CPU seconds on
one thread.
"""

import argparse
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import onnxruntime
import torch
from onnxruntime.quantization import quantize_dynamic
from transformers import AutoModel

from benchmarks.harness import ROOT, RUNS
from crossward import Coder
from crossward.coding.attention import predictor
from crossward.coding.code_systems import load_code_system
from crossward.encoding import devices
from crossward.encoding.batching import by_length
from crossward.encoding.encoder import Encoder
from crossward.encoding.word_states import word_states
from crossward.metrics.confusion import ConfusionCounts
from crossward.tasks.datasets.coded_notes import NoteDataset

OUT = RUNS / "runtimes"
MODEL = RUNS / "coding/codiesp-en-default"
BATCH_TOKENS = 1024


class Exported(torch.nn.Module):
    """The stored encoder, with the plain inputs and output that an ONNX export needs."""

    def __init__(self):
        super().__init__()
        self.model = AutoModel.from_pretrained(MODEL / "encoder", attn_implementation="eager")

    def forward(self, ids, mask):
        states = self.model.embeddings(input_ids=ids, token_type_ids=ids * 0)
        return self.model.encoder(states, attention_mask=(mask[:, None, None] - 1) * 1e4)[0]


def onnx_file():
    plain, int8 = OUT / "encoder.onnx", OUT / "encoder-int8.onnx"
    if not plain.exists():
        names, inputs = ["ids", "mask"], (torch.ones(2, 9, dtype=torch.long), torch.ones(2, 9))
        axes = {name: {0: "rows", 1: "tokens"} for name in names}
        torch.onnx.export(Exported().eval(), inputs, plain, input_names=names, dynamic_axes=axes, dynamo=False)
    if not int8.exists():
        quantize_dynamic(plain, int8, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
    return int8


def under_onnx(encoder):
    """Make ONNX Runtime run the encoder, on batches of windows of similar length."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(onnx_file(), options, ["CPUExecutionProvider"])

    def states_of(rows):
        present = np.arange(len(rows[0])) < np.array([[len(row)] for row in rows])
        ids = np.zeros(present.shape, np.int64)
        ids[present] = np.concatenate(rows)
        return torch.from_numpy(session.run(None, {"ids": ids, "mask": present.astype(np.float32)})[0][present])

    def forward_passes(rows):
        for batch in by_length([len(row) for row in rows], BATCH_TOKENS):
            yield batch, partial(states_of, [rows[index] for index in batch])

    encoder._forward_passes = forward_passes
    return encoder


RUNTIMES = {
    "float32": lambda encoder: encoder,
    "bfloat16": lambda encoder: encoder,
    "torch, int8": lambda encoder: torch.ao.quantization.quantize_dynamic(encoder, {torch.nn.Linear}, torch.qint8),
    "ONNX Runtime, int8": under_onnx,
}


@torch.no_grad()
def measure(runtime, notes):
    """Code the notes with the encoder under one runtime, and return the counts and where the time went."""
    encoder, encoding = RUNTIMES[runtime](Encoder.load(MODEL / "encoder", "cpu")), []

    def timed_states(stored_encoder, texts):
        started = time.process_time()
        states = word_states(encoder, texts)
        encoding.append(time.process_time() - started)
        return states

    with (
        patch.object(devices, "has_bfloat16", lambda device: runtime == "bfloat16"),
        patch.object(predictor, "word_states", timed_states),
    ):
        coder = Coder.load(MODEL, "cpu")
        coder.code(notes[0].text)  # which builds the indexes
        encoding.clear()
        started = time.process_time()
        assigned = [set(coded.assigned) for _, coded in coder.stream(notes)]
        seconds = {"encoding": sum(encoding), "coding": time.process_time() - started}
    return ConfusionCounts.of_sets(assigned, [set(note.codes) for note in notes]), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data")
    options = parser.parse_args()
    dataset = NoteDataset(load_code_system(None))
    OUT.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    notes, results = dataset.read(options.data / "codiesp-en/test.csv", training=False), {}
    for runtime in RUNTIMES:
        if runtime != "bfloat16" or devices.has_bfloat16(torch.device("cpu")):
            counts, seconds = results[runtime] = measure(runtime, notes)
            speeds = [
                f"{part} {seconds[part]:.1f} s ({results['float32'][1][part] / seconds[part]:.2f} x)"
                for part in seconds
            ]
            print(f"{runtime}: micro-F1 {counts.f1()[0]:.4f}", *speeds, sep=", ", flush=True)


if __name__ == "__main__":
    main()
