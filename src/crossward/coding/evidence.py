"""Where in a note a candidate's evidence lies: the places on which its sources agree come first."""

from crossward.assertion.cues import Label, Reading
from crossward.coding.candidates import Candidate
from crossward.coding.documents import Stretch

_MOST = 6
_DENIED = 0.3


def evidence_of(candidate: Candidate, reading: Reading) -> list[Stretch]:
    """Stretches that do not overlap, each weighted by all the sources that point into it, strongest first."""
    sources = [
        [each.stretch for each in candidate.terms[:_MOST]],
        [stretch._replace(weight=each.agreement) for each in candidate.phrases[:3] for stretch in each.stretches],
        candidate.ruled.evidence[:_MOST] if candidate.ruled else [],
        _attended(candidate),
    ]

    def weighed(stretch: Stretch) -> Stretch:
        weight = sum(max((each.weight for each in source if overlap(stretch, each)), default=0) for source in sources)
        denied = reading.assertion(stretch.start, stretch.end).label == Label.NO
        return stretch._replace(weight=(weight + stretch.weight / 10) * (_DENIED if denied else 1))

    kept: list[Stretch] = []
    for stretch in sorted((weighed(each) for source in sources for each in source), key=lambda each: -each.weight):
        if len(kept) < _MOST and not any(overlap(stretch, each) for each in kept):
            kept.append(stretch)
    return [stretch for stretch in kept if stretch.weight >= kept[0].weight / 3]


def overlap(one: Stretch, other: Stretch) -> bool:
    return one.start < other.end and other.start < one.end


def _attended(candidate: Candidate) -> list[Stretch]:
    """The words with most attention, neighbours joined."""
    if not (attended := candidate.attended):
        return []
    most = attended.shares[0]
    stretches: list[Stretch] = []
    for (start, end), share in sorted(zip(attended.spans, attended.shares, strict=True)):
        if share >= most / 4:
            weight = max(attended.peak, 0.01) * share / most
            if stretches and start - stretches[-1].end <= 1:
                start, _, before = stretches.pop()
                weight = max(weight, before)
            stretches.append(Stretch(start, end, weight))
    return stretches
