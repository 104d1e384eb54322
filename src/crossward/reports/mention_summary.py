"""Counts of the mentions found, laid out as Tables S1 and S4 of the generalization paper."""

from collections import Counter
from itertools import zip_longest

from crossward.assertion.labels import Label
from crossward.reports.figures import ReportTable
from crossward.tasks.mentions.summary import MentionSummary

_MAX_NAMES, _MAX_NOTE_TYPES = 10, 20


def summary_tables(summary: MentionSummary) -> list[ReportTable]:
    """Return the counts by label and note type, and the commonest diseases, with a column for each specialty."""
    specialties = sorted(summary.specialties)
    tallies = [summary.specialties[name] for name in specialties]
    note_types = sum((tally.note_types for tally in tallies), Counter[str]())
    counts = {
        "Notes": [tally.notes for tally in tallies],
        "Sentences": [tally.sentences for tally in tallies],
        **{f"{label} mentions": [tally.labels[label] for tally in tallies] for label in Label},
        **{
            f"Sentences in {name}": [tally.note_types[name] for tally in tallies]
            for name, _ in note_types.most_common(_MAX_NOTE_TYPES)
        },
    }
    commonest = ([f"{name} ({count:,})" for name, count in tally.names.most_common(_MAX_NAMES)] for tally in tallies)
    return [
        ReportTable(
            "By label and note type",
            ["", *specialties],
            [[title, *(f"{count:,}" for count in row)] for title, row in counts.items()],
            f"The {_MAX_NOTE_TYPES} commonest of {len(note_types):,} note types."
            if len(note_types) > _MAX_NOTE_TYPES
            else "",
        ),
        ReportTable(
            "The commonest diseases (sentences)",
            ["Rank", *specialties],
            [[str(rank), *row] for rank, row in enumerate(zip_longest(*commonest, fillvalue=""), 1)],
        ),
    ]
