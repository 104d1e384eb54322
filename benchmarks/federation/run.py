"""Federation's gains, and its cost at the federated ICD-10 paper's size: python -m benchmarks.federation.run"""

from benchmarks.federation import gains, transfer
from benchmarks.harness import arguments

PARTS = {"codiesp": gains.codiesp, "ruccod": gains.ruccod, "paper": gains.paper, "transfer": transfer.transfer}

if __name__ == "__main__":
    data, parts = arguments(__doc__, PARTS)
    for part in parts:
        PARTS[part](data)
