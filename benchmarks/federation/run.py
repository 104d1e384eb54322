"""Federation's gains and privacy, and its cost at the coding paper's size: python -m benchmarks.federation.run"""

from benchmarks.federation import gains, masking, privacy, transfer
from benchmarks.harness import arguments

PARTS = {
    "codiesp": gains.codiesp,
    "ruccod": gains.ruccod,
    "leakage": privacy.leakage,
    "masking": masking.masking,
    "transfer": transfer.transfer,
}

if __name__ == "__main__":
    data, parts = arguments(__doc__, PARTS)
    for part in parts:
        PARTS[part](data)
