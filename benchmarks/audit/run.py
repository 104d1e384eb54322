"""Measure `audit`, `lookup` and `serve`: python -m benchmarks.audit.run"""

import json
import os
import tempfile

from benchmarks.audit import lookup, planting, serving
from benchmarks.billing.corpora import half, round_notes
from benchmarks.harness import arguments


def audit(data):
    return planting.score(half(data, "notes", held_out=True))


def look_up(data):
    rows = half(data, "conditions", held_out=True)
    return {"as_shipped": lookup.score(rows), "with_the_index": lookup.score(rows, data / "icd10cm/2026-04.zip")}


def serve(data):
    texts = [text for number in range(1, 6) for text in round_notes(data, number).text]
    return serving.compare([{"id": str(number), "text": text} for number, text in enumerate(texts)])


def main():
    parts = {"audit": audit, "lookup": look_up, "serve": serve}
    data, chosen = arguments(__doc__, parts)
    with tempfile.TemporaryDirectory() as no_releases:
        os.environ["CROSSWARD_RELEASES"] = no_releases
        for name in chosen:
            print(name, json.dumps(parts[name](data), indent=2), flush=True)


if __name__ == "__main__":
    main()
