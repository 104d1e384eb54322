"""Measure `audit`, `lookup` and `serve`: python -m benchmarks.audit.run"""

import json
import os
import tempfile

from benchmarks.audit import lookup, planting, serving
from benchmarks.billing.corpora import half, read
from benchmarks.harness import arguments

_SERVED_NOTES = 600


def audit(data):
    return planting.score(half(data, "notes", held_out=True))


def look_up(data):
    rows = half(data, "conditions", held_out=True)
    return {"as_shipped": lookup.score(rows), "with_the_index": lookup.score(rows, data / "icd10cm/2026-04.zip")}


def serve(data):
    texts = read(data / "mtsamples.csv.gz").transcription.drop_duplicates()
    sample = texts[texts != ""].sample(_SERVED_NOTES, random_state=0)
    return serving.compare([{"id": str(number), "text": text} for number, text in enumerate(sample)])


def main():
    parts = {"audit": audit, "lookup": look_up, "serve": serve}
    data, chosen = arguments(__doc__, parts)
    with tempfile.TemporaryDirectory() as no_releases:
        os.environ["CROSSWARD_RELEASES"] = no_releases
        for name in chosen:
            print(name, json.dumps(parts[name](data), indent=2), flush=True)


if __name__ == "__main__":
    main()
