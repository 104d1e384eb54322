"""What is embedded as one text. The command line reads this, so it imports nothing heavy."""

from enum import StrEnum


class Unit(StrEnum):
    NOTE = "note"
    SENTENCE = "sentence"
