"""The codes of one release that match a query, best first."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice, takewhile

from crossward.assertion.cues.context import Cues
from crossward.coding.billing.claim import Diagnosis
from crossward.coding.billing.coder import BillingCoder
from crossward.coding.billing.encounter import GivenFacts
from crossward.coding.linking.lexicon import Lexicon, Token
from crossward.coding.results import CareSetting
from crossward.icd.entries import is_block, undotted
from crossward.icd.releases import Release
from crossward.notes.cleaning import clean
from crossward.search.readings import QueryReader
from crossward.search.term_index import QueryWord, TermIndex

_TERMS_PER_CODE = 6  # scored for each code that is asked for, since a code has several
_BROADER = 0.85
"""How much it counts that a term has the whole or the class of a word, such as "finger" for "thumb"."""
_MIN_SHARE_OF_BEST = 0.25
_CATCH_ALL, _HEADING, _REPEATED = 0.6, 0.7, 0.85
"""What is kept of a score: by a category's catch-all codes, by a heading, and by each more code of a subcategory."""
_SIDE = re.compile(r"\b(?:left|right|bilateral)\b")
_NUMBER = re.compile(r"(?<![\d.])\d\d\b")
_INTENTS = "15264"  # accidental, adverse effect, self-harm, underdosing, undetermined


class Ranker:
    """Ranks codes by what the built-in coder makes of a query, and by the words that it shares with their terms.

    Args:
        release: The release, or any other code system.
        get_coder: Returns the built-in coder of that release, or None if it is not ICD-10-CM.
    """

    def __init__(self, release: Release, get_coder: Callable[[], BillingCoder | None]) -> None:
        self._release, self._system, self._get_coder = release, release.system, get_coder
        self._lexicon, self._cues = Lexicon.shipped(), Cues.load()

    def codes(self, query: str, count: int) -> list[str]:
        """Return up to `count` codes. Those that start with the query come first."""
        query = " ".join(clean(query).text.split())
        found = dict.fromkeys(islice(self._by_prefix(query), count))
        is_only_a_code = found and ("." in query or " " not in query) and not self._is_also_a_word(query)
        return list(found if is_only_a_code else found | dict.fromkeys(self._by_words(query, count)))[:count]

    @cached_property
    def index(self) -> TermIndex:
        """The release's terms."""
        return TermIndex(self._release)

    def _is_also_a_word(self, query: str) -> bool:
        """Whether this is "B12" or "T12", which are a vitamin and a vertebra too."""
        return len(query) <= 3 and query.lower() in self.index.spellings

    def _by_prefix(self, query: str) -> Iterator[str]:
        system = self._system
        code = system.spell(query)
        key = undotted(code)
        listed: Iterable[str] = [code] if system.entry(code) else []
        if is_block(code):
            listed = chain(listed, system.children.get(code, ()))
        elif any(map(str.isdigit, key)):
            later = islice(self._keys, bisect_left(self._keys, (key, "")), None)
            listed = chain(listed, (code for _, code in takewhile(lambda pair: pair[0].startswith(key), later)))
            listed = chain(listed, (full for full in system.completions(code) if undotted(full).startswith(key)))
        return iter(dict.fromkeys(listed))

    def _by_words(self, query: str, count: int) -> list[str]:
        scores: dict[str, float] = {}
        for text, weight in self._reader.readings(query):
            for code, score in self._scored(text, count):
                scores[code] = max(scores.get(code, 0), score * weight)
        for code in sorted(scores, key=lambda code: -scores[code])[:2]:
            for other in self._catch_alls(code):
                scores[other] = max(scores.get(other, 0), _CATCH_ALL * scores[code])
        least = _MIN_SHARE_OF_BEST * max(scores.values(), default=0)
        seen: Counter[str] = Counter()
        for code in sorted(scores, key=lambda code: -scores[code]):
            if scores[code] < least:
                del scores[code]
            else:
                scores[code] *= _REPEATED ** seen[code[:5]]
                seen[code[:5]] += 1
        return sorted(scores, key=lambda code: -scores[code])

    def _scored(self, text: str, count: int) -> Iterator[tuple[str, float]]:
        """Yield the codes for one reading of a query. A code may come several times."""
        if not (tokens := self._lexicon.tokens(text)):
            return
        concepts, numbers = self._concepts(tokens), set(_NUMBER.findall(text))
        by_terms = self.index.best(self._query_words(tokens), _TERMS_PER_CODE * max(count, 10))
        yield from ((code, _HEADING * score) for code, score in by_terms.items() if score > 1 and len(code) <= 5)
        for code, score in chain(self._by_coder(text, tokens), by_terms.items(), self._by_drug(text, tokens)):
            billable = self._completed(code, concepts, text)
            title = self._system.describe(billable)
            invents_a_side = _SIDE.search(title) and concepts.isdisjoint(("left", "right", "bilater"))
            has_the_number = not numbers.isdisjoint(_NUMBER.findall(title))
            yield billable, score * (0.8 if invents_a_side else 1) * (1.3 if has_the_number else 1)

    def _catch_alls(self, code: str) -> Iterator[str]:
        """Yield the "unspecified" and "other" codes of a code's category, which a coder weighs it against."""
        for ending in (".9", ".8") if self._coder and code[0] < "S" else ():
            if (other := code[:3] + ending) in self._system.entries:
                yield self._completed(other, frozenset(), "")

    def _query_words(self, tokens: Sequence[Token]) -> list[QueryWord]:
        return [
            {word: 1.0}
            | {
                part: _BROADER * near
                for whole, near in self._lexicon.implied(word)
                for part in whole.split()
                if part != word
            }
            for word in dict.fromkeys(token.word for token in tokens)
        ]

    def _concepts(self, tokens: Sequence[Token]) -> frozenset[str]:
        said = {*(token.word for token in tokens), *(concept for concept, _ in self._lexicon.concepts(tokens))}
        return frozenset(said | {whole for concept in said for whole, _ in self._lexicon.implied(concept)})

    def _by_coder(self, text: str, tokens: Sequence[Token]) -> Iterator[tuple[str, float]]:
        """Yield the codes that the coder gives the query as a diagnosis, scored by how much of it they explain."""
        if not self._coder:
            return
        claim = self._coder.bill(self._cues.read(text), GivenFacts(CareSetting.INPATIENT))

        def explained(diagnoses: Iterable[Diagnosis]) -> float:
            spans = []
            for mention in (mention for diagnosis in diagnoses for mention in diagnosis.mentions):
                cue = mention.assertion.cue  # the "family history of" that made it a Z code
                spans.append(mention.span if mention.link else (0, len(text)))
                spans += [(cue.start, cue.end)] if cue and mention.code.startswith("Z8") else []
            return self._share(tokens, spans)

        together = explained(claim.reported())
        for place, diagnosis in enumerate(claim.diagnoses):
            own = explained([diagnosis])
            share = 0.8 * own if diagnosis.objection else (own + together) / 2
            if self._system.entry(diagnosis.code):
                yield diagnosis.code, 0.25 + 0.85 * share - 0.005 * place

    def _by_drug(self, text: str, tokens: Sequence[Token]) -> Iterator[tuple[str, float]]:
        """Yield the row of the table of drugs for each drug in the query, and its code for long-term use."""
        for drug in self._coder.linker.drugs.find(text, 0, len(text)) if self._coder else ():
            share = self._share(tokens, [(drug.start, drug.end)])
            stems = drug.stem.ljust(6, "X"), drug.stem.rstrip("X")
            codes = [drug.long_term, *(stem + intent for intent in _INTENTS for stem in stems)]
            for place, code in enumerate(code for code in codes if code in self._system.entries):
                if code not in self._system.children:
                    yield code, 0.2 + 0.55 * share - 0.005 * place - 0.1 * (code == drug.long_term)

    def _share(self, tokens: Sequence[Token], spans: Sequence[tuple[int, int]]) -> float:
        """The share of the query's weight that lies in the spans."""
        weights = [self.index.weight(token.word) for token in tokens]
        inside = (any(start <= token.start < end for start, end in spans) for token in tokens)
        return sum(weight for weight, counts in zip(weights, inside, strict=True) if counts) / sum(weights)

    def _completed(self, code: str, concepts: frozenset[str], text: str) -> str:
        """The billable code under a term's code that the query's other words lead to, or else the default."""
        if not self._coder:
            return code
        if code in self._system.children:
            supports = dict.fromkeys(concepts, (1, 1.0))
            choice = self._coder.linker.specificity.resolve(code, (), supports, lambda used: len(list(used)))
            code = choice.code if choice.code.startswith(code) else code
        if not (options := self._system.completions(code)):
            return code
        endings = [ending for ending in ("subsequent", "sequela") if ending in text.lower()]
        asked = (option for option in options for ending in endings if ending in self._system.describe(option))
        return next(asked, code if code in options else options[0])

    @cached_property
    def _coder(self) -> BillingCoder | None:
        return self._get_coder()

    @cached_property
    def _reader(self) -> QueryReader:
        return QueryReader(self.index)

    @cached_property
    def _keys(self) -> list[tuple[str, str]]:
        return sorted((undotted(code), code) for code in self._system.entries if not is_block(code))
