"""The code system's official terms as a source of evidence."""

import numpy as np

from crossward.coding.sources.base import EvidenceSource, SourceInput, SourceMatches
from crossward.coding.terms.terms import TermFlag
from crossward.coding.text.ragged import segment_sum

_FLAGS = (TermFlag.INCLUSION, TermFlag.INDEX, TermFlag.ONE_OF_SEVERAL, TermFlag.OTHER, TermFlag.WITHOUT)
_MAX_SPANS, _MAX_BEST_SPANS = 6, 4


class TermSource(EvidenceSource):
    """Suggests each code whose term a note has, exactly or nearly, and the site's variants of that code."""

    name = "term"

    def find(self, given: SourceInput) -> SourceMatches:
        """Return a row for each variant of each matched code, described by the code's best match in the note."""
        terms, groups = given.terms, len(given.terms.best)
        match, clear = terms.matches.take(terms.best), terms.spans[terms.clear]
        width = clear.start.max(initial=0) + 1
        clear_mentions = np.bincount(np.unique(clear.segment * width + clear.start) // width, minlength=groups)
        sizes = ("weight", "words", "missing", "gap", "crossings")
        by_group = {
            **{
                name: match[name] for name in ("coverage", "similarity", "max_relative_quality", "min_relative_quality")
            },
            **{f"log_{name}": np.log1p(match[name], dtype=float) for name in sizes},
            **{str(flag.name).lower(): match["flags"] & flag > 0 for flag in _FLAGS},
            "denied": terms.denied[terms.best],
            "clear": terms.clear[terms.best],
            "log_clear_mentions": np.log1p(clear_mentions),
            "ever_denied": segment_sum(terms.spans.segment, terms.denied, groups) > 0,
        }

        group, labels = given.variants.expand(terms.codes)
        features = {name: values[group] for name, values in by_group.items()}
        matched, entries = [terms.codes[row] for row in group.tolist()], list(map(given.variants.entry_of, labels))
        features["precision_if_clear"] = features["clear"] * np.array(list(map(given.counts.term_precision, entries)))
        features["of_other_code"] = other = np.array(list(map(str.__ne__, matched, entries)), bool)
        features["of_descendant"] = other & np.array(list(map(str.startswith, matched, entries)), bool)
        strength = terms.spans.weight[terms.best[group]]
        return SourceMatches(
            terms.note[group],
            labels,
            terms.spans.first(_MAX_SPANS).take_segments(group),
            strength,
            features,
            preference=np.lexsort((-strength, features["denied"])),
            best_spans=terms.spans.first(_MAX_BEST_SPANS).take_segments(group),
        )
