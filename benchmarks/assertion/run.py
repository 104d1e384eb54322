"""The cues beside their peers, trained classifiers, and the growth of `mentions`: python -m benchmarks.assertion.run"""

from benchmarks.assertion.cues import cues
from benchmarks.assertion.growth import growth
from benchmarks.assertion.trained import few, negex, nubes
from benchmarks.harness import arguments

PARTS = {part.__name__: part for part in (cues, nubes, few, negex, growth)}

if __name__ == "__main__":
    data, parts = arguments(__doc__, PARTS)
    for name in parts:
        PARTS[name](data)
