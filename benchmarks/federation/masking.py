"""What masking adds to a round of bert-base's real tensors, at three sites over TLS on loopback.

Nothing is trained. Training would add the same time to both kinds of round, so the ratio here is an upper bound.
"""

import shutil
import socket
import subprocess
import sys
import time

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from benchmarks.federation.transfer import CODES, usage
from benchmarks.harness import BERT_BASE, ROOT, RUNS, kept
from crossward.federation.deployment import credentials
from crossward.federation.deployment.flower.coordinator import serve
from crossward.federation.deployment.flower.site import join
from crossward.federation.deployment.roster import read_roster, write_roster
from crossward.federation.protocol.messages import Payload, array_problem
from crossward.federation.secure_sum.contribution import Contribution
from crossward.federation.secure_sum.receiver import secure_sum
from crossward.federation.secure_sum.sender import Membership, Sender
from crossward.federation.server.requests import Step

OUT = RUNS / "federation/masking"
NAMES = ["east", "north", "west"]


def masking(data):
    rounds = kept(OUT.with_suffix(".json"), measure)
    for name in ("seconds", "cpu_seconds", "bytes"):
        plain, secure = rounds["plain"][name], rounds["secure"][name]
        print(f"{name}: {secure:,.1f} secure, {plain:,.1f} plain, ratio {secure / plain:.3f}")


def trained_tensors():
    """What the coding paper's coder sends: the encoder without its word embeddings, and a linear head."""
    tensors = load_file(hf_hub_download(BERT_BASE, "model.safetensors"))
    sent = {name: array for name, array in tensors.items() if name.startswith("bert.") and "word_embed" not in name}
    return sent | {"head": np.random.default_rng(0).normal(0, 0.02, (CODES, 768)).astype(np.float32)}


def plain_round(step, weights):
    average = {name: np.zeros_like(array) for name, array in weights.items()}
    for _, reply in step.ask(Payload("plain", {}, weights)):
        assert not array_problem(reply.arrays, weights)
        for name, update in reply.arrays.items():
            average[name] += update / len(NAMES)
    return average


def secure_round(step, weights):
    return secure_sum(step.ask, Payload("secure", {}, weights)).updates


def measure():
    shutil.rmtree(OUT, ignore_errors=True)
    credentials.make_certificates(OUT, ["127.0.0.1"])
    for name in NAMES:
        credentials.make_site_key(OUT / f"{name}.key")
    keys = {name: credentials.read_site_key(OUT / f"{name}.key.pub") for name in NAMES}
    write_roster(OUT / "ca.crt", keys)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    processes = [subprocess.Popen([sys.executable, "-m", __name__, name, str(port)], cwd=ROOT) for name in NAMES]
    weights, rounds = trained_tensors(), {}
    try:
        with serve(OUT, keys, listen=("127.0.0.1", port), timeout=0, on_waiting=lambda names: None) as sites:
            list(sites.ask(Payload("hello")))
            for kind, run in {"plain": plain_round, "secure": secure_round}.items():
                step, before = Step(kind, sites, NAMES), usage()[0] + time.process_time()
                run(step, weights)
                record, cpu_seconds = step.record(), usage()[0] + time.process_time() - before
                sent = record["bytes_sent"] + record["bytes_received"]
                rounds[kind] = {"seconds": record["seconds"], "cpu_seconds": cpu_seconds, "bytes": sent}
    finally:
        for process in processes:
            process.terminate()
    return rounds


def site(name, port):
    ca, key = OUT / "ca.crt", OUT / f"{name}.key"
    sender = Sender(Membership(name, read_roster(ca, key)))

    def answer(request):
        request_digest = request.sha256
        update = {tensor: array * np.float32(1e-3) for tensor, array in request.arrays.items()}
        if request.kind == "secure":
            contribution = Contribution({}, update, lambda tensor: 1 / len(NAMES))
            reply = Payload("secure", sender.offer(NAMES, request_digest, lambda: contribution))
        else:
            reply = sender.reply(request) if request.kind == "sum" else Payload(request.kind, {}, update)
        assert reply.sha256  # A site logs the digest of every message.
        return reply

    join(f"127.0.0.1:{port}", ca, key, answer, work=OUT / name, until=lambda: False)


if __name__ == "__main__":
    site(*sys.argv[1:])
