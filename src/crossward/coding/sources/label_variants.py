"""The ways in which a site may write a code as a label."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.sources.counts import Counts
from crossward.coding.text.ragged import IndexArray, segment_ids
from crossward.icd.entries import is_block, undotted
from crossward.icd.spelling import dotted


class LabelVariants:
    """Maps a code that a term names to the labels that a site may use for it.

    A site may add a seventh character, use the unspecified code below, or use a code above.
    """

    def __init__(self, builtin: BuiltinCoder, counts: Counts) -> None:
        self._builtin, self._system = builtin, builtin.system
        self._labels_of = lru_cache(1 << 16)(self._find_labels)
        self.entry_of = lru_cache(1 << 16)(self._nearest_entry)
        self._seen_labels: dict[str, list[str]] = {}
        endings: Counter[str] = Counter()
        for code in counts.most_frequent:
            if entry := self._system.nearest(code):
                self._seen_labels.setdefault(entry.code, []).append(code)
                endings.update([undotted(code)[6:]] if entry.seventh_characters else [])
        self._endings = [ending for ending, _ in endings.most_common()]

    def expand(self, codes: Sequence[str]) -> tuple[IndexArray, list[str]]:
        """Return (index into `codes`, label) for every variant of every code."""
        labels = list(map(self._labels_of, codes))
        return segment_ids(labels), list(chain.from_iterable(labels))

    def _nearest_entry(self, label: str) -> str:
        """Return the label's entry in the code system or the nearest above it, or else the label itself."""
        return next((entry.code for entry in self._system.lineage(label)), label)

    def _find_labels(self, code: str) -> list[str]:
        lineage = [entry.code for entry in self._system.lineage(code) if not is_block(entry.code)] or [code]
        default = self._builtin.specificity.default(lineage[0])
        seen = (label for entry in (default, *lineage) for label in self._seen_labels.get(entry, ()))
        completions = self._system.completions(default)
        usual = (dotted(undotted(default).ljust(6, "X") + ending) for ending in self._endings if completions)
        completed = next((label for label in usual if label in completions or len(label) < 8), code)
        return list(dict.fromkeys([code, default, *seen, completed]))
