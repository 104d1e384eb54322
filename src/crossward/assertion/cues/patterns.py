"""Cues that a phrase cannot express: regular expressions for names, tests, vaccines and everyday senses of a word.

They are in `data/patterns/*.toml`, and are tried only on a sentence that has one of their trigger words.
"""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from crossward.assertion.labels import Assertion, Label, Reason
from crossward.notes.cleaning import Span

_FOLDER = Path(__file__).parents[1] / "data" / "patterns"
_FRAGMENT = re.compile(r"\{([a-z_]+)\}")
_NOT_INSIDE_A_WORD = r"(?!(?<=[^\W_])[^\W_])"
_OTHER_SENSE = "other_sense"


class Mark(NamedTuple):
    """An assertion of `text[start:end]`, made by a pattern or a form.

    The words of its cue are hidden from the cue phrases if `hides_cue`. A mark that is present only hides them.
    """

    start: int
    end: int
    assertion: Assertion
    hides_cue: bool = False


def mark(text: str, span: tuple[int, int], cue: tuple[int, int], reason: Reason, *, hides_cue: bool = True) -> Mark:
    """Return the mark that the words at `cue` give to those at `span`."""
    return Mark(*span, Assertion(reason.label, reason, Span(*cue, text[cue[0] : cue[1]])), hides_cue)


@dataclass(frozen=True)
class _Rule:
    reason: str
    sources: tuple[str, ...]
    needs: frozenset[str]
    unless: frozenset[str]

    @cached_property
    def patterns(self) -> list[re.Pattern[str]]:
        return [
            re.compile(f"{_NOT_INSIDE_A_WORD}(?:{source}){_NOT_INSIDE_A_WORD}", re.IGNORECASE)
            for source in self.sources
        ]

    def marks(self, text: str, start: int, end: int) -> Iterator[Mark]:
        sentence = text[start:end].replace("\n", " ")
        marked: set[tuple[int, int]] = set()
        for pattern in self.patterns:
            for found in pattern.finditer(sentence):
                spans = {
                    group: (start + found.start(group), start + found.end(group))
                    for group, words in found.groupdict().items()
                    if words is not None
                }
                whole = start + found.start(), start + found.end()
                name = spans.get("name", whole)
                cue = spans.get("hide") or spans.get("cue") or name
                words = Span(*cue, text[cue[0] : cue[1]])
                if self.reason == _OTHER_SENSE:
                    # Only the first cue counts, so that the "ST depression" of "ST depression in V4" stays a finding.
                    if name in marked:
                        continue
                    marked.add(name)
                    assertion = Assertion(Label.NO, Reason.HYPOTHETICAL, words, is_other_sense=True)
                else:
                    assertion = Assertion(Reason(self.reason).label, Reason(self.reason), words)
                yield Mark(*name, assertion, "hide" in spans)


def pattern_marks(text: str, start: int, end: int, words: Collection[str]) -> Iterator[Mark]:
    """Yield the marks of the English patterns in the sentence `text[start:end]`, whose lookup keys are `words`."""
    rules, triggered = _rules()
    for number in sorted({number for word in triggered.keys() & words for number in triggered[word]}):
        rule = rules[number]
        if (not rule.needs or not rule.needs.isdisjoint(words)) and rule.unless.isdisjoint(words):
            yield from rule.marks(text, start, end)


@cache
def _rules() -> tuple[list[_Rule], dict[str, list[int]]]:
    """Return the rules, and the numbers of those that each word triggers."""
    files: list[dict[str, Any]] = [tomllib.loads(path.read_text("utf-8")) for path in sorted(_FOLDER.glob("*.toml"))]
    fragments = {name: source.strip() for file in files for name, source in file.pop("fragments", {}).items()}
    rules: list[_Rule] = []
    triggered: dict[str, list[int]] = {}
    for reason, rule in ((reason, rule) for file in files for reason, listed in file.items() for rule in listed):
        words, needs, unless = (_words(rule.get(key, ""), fragments) for key in ("words", "needs", "unless"))
        for word in words:
            triggered.setdefault(word, []).append(len(rules))
        rules.append(_Rule(reason, tuple(_expanded(source, fragments) for source in rule["patterns"]), needs, unless))
    return rules, triggered


def _expanded(source: str, fragments: Mapping[str, str]) -> str:
    """Replace each `{name}` with that fragment. A line end and the indentation around it are only layout."""
    source = re.sub(r"\s*\n\s*", "", source)
    return _FRAGMENT.sub(lambda found: f"(?:{_expanded(fragments[found[1]], fragments)})", source)


def _words(listed: str, fragments: Mapping[str, str]) -> frozenset[str]:
    """Split a list of words. `{name}` stands for the first word of each choice in that fragment."""

    def first_words(found: re.Match[str]) -> str:
        choices = re.sub(r"\s*\n\s*", "", fragments[found[1]]).split("|")
        firsts = [re.split(r"[ '\\\[/-]", choice)[0] for choice in choices]
        return " ".join(f"{word[:-2]} {word[:-1]}" if word.endswith("?") else word for word in firsts)

    return frozenset(_FRAGMENT.sub(first_words, listed).split())
