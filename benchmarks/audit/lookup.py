"""How often `lookup` has the right code first, and in its first five."""

import time

from benchmarks.billing.corpora import LABELLED_ON, codes_in
from crossward import Coder, CodeSearch


def score(rows, code_system=None):
    """Score the `text` of each row as a query, against its `codes`."""
    search = CodeSearch(Coder.builtin(code_system))
    search.find("fever", date=LABELLED_ON)
    started = time.process_time()
    found = [[hit.code for hit in search.find(text, top=5, date=LABELLED_ON)] for text in rows.text]
    milliseconds = 1000 * (time.process_time() - started) / len(rows)
    right = [set(codes_in(cell)) for cell in rows.codes]
    shares = {
        name: sum(not codes.isdisjoint(hits[:count]) for codes, hits in zip(right, found, strict=True)) / len(rows)
        for name, count in (("first", 1), ("first_five", 5))
    }
    return {"queries": len(rows), **shares, "milliseconds": milliseconds}
