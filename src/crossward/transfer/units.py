"""The unit of embedding. It has its own module so that the command line can import it quickly."""

from enum import StrEnum


class Unit(StrEnum):
    """What is embedded as one text: a whole note, or each sentence."""

    NOTE = "note"
    SENTENCE = "sentence"
