"""crossward's command line, with every reply that the coordinator receives also written to the folder `received`."""

import time
from pathlib import Path

from safetensors.numpy import save

from crossward.cli import main
from crossward.federation.deployment.flower.grid import SuperLinkClient

collect = SuperLinkClient.collect


def record(link, request_id):
    reply = collect(link, request_id)
    Path("reply").write_bytes(save(reply.arrays, {"header": reply.header.decode()}))
    Path("reply").rename(f"received/{time.time_ns()}")  # So that a kill leaves no half of one.
    return reply


if __name__ == "__main__":
    Path("received").mkdir(exist_ok=True)
    SuperLinkClient.collect = record
    main()
