"""Labelled mentions to train on or to score."""

from collections import Counter
from collections.abc import Sequence

from crossward.assertion.mentions.instances import LABELS, MentionRow
from crossward.assertion.mentions.reader import MentionReader
from crossward.errors import CrosswardError
from crossward.notes.reading import left_out_lines
from crossward.progress import counted, log


def read_labelled(reader: MentionReader, validation: Sequence[MentionRow] = ()) -> list[MentionRow]:
    """All of a reader's mentions but those that `validation` has too. It reports what it read."""
    held_out = {(each.text, each.start, each.end) for each in validation}
    mentions = []
    for mention in reader:
        if (mention.text, mention.start, mention.end) in held_out:
            reader.left_out["also in the validation file"] += 1
        else:
            mentions.append(mention)
    if not mentions:
        why = "".join(f" {line}" for line in left_out_lines(reader.left_out, "row"))
        raise CrosswardError(
            f"{reader.header.source} has no labelled mention to use.{why}\nGive rows labelled Yes, No or Maybe."
        )
    labels = Counter(mention.label for mention in mentions)
    classes = ", ".join(f"{labels[label]:,} {label}" for label in LABELS)
    log.info("Read %s: %s.", counted(len(mentions), "mention"), classes)
    reader.report()
    return mentions


def refuse_coding_options(**options: object) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise CrosswardError(f"--{given[0].replace('_', '-')} is for coded notes, not for mentions. Leave it out.")
