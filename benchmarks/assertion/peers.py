"""medspaCy and negspacy with their default rules. Run by cues.py in their own environment: JSON in, JSON out."""

import json
import sys
import time
from pathlib import Path

import medspacy
import negspacy.negation  # noqa: F401 (registers the "negex" pipe)
import spacy
from loguru import logger
from medspacy.ner import TargetRule

logger.remove()  # medspaCy's sentence splitter logs each token, which would be timed.


def mark(doc, start, end):
    doc.ents = [doc.char_span(start, end, label="DISEASE", alignment_mode="expand")]
    return doc


def medspacy_labels(mentions):
    nlp = medspacy.load()
    context = nlp.get_pipe("medspacy_context")
    for text, start, end in mentions:
        found = context(mark(nlp(text, disable=["medspacy_context"]), start, end)).ents[0]._
        absent = found.is_negated or found.is_family or found.is_hypothetical
        yield "No" if absent else "Maybe" if found.is_uncertain else "Yes"


def negspacy_labels(mentions):
    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    negex = nlp.add_pipe("negex")
    for text, start, end in mentions:
        yield "No" if negex(mark(nlp(text, disable=["negex"]), start, end)).ents[0]._.negex else "Yes"


def medspacy_speed(notes, names):
    nlp = medspacy.load()
    nlp.get_pipe("medspacy_target_matcher").add([TargetRule(name, "DISEASE") for name in names])
    began = time.process_time()
    mentions = sum(len(doc.ents) for doc in nlp.pipe(notes))
    return {"seconds": time.process_time() - began, "mentions": mentions}


JOBS = {
    "medspaCy": lambda mentions: list(medspacy_labels(mentions)),
    "negspacy": lambda mentions: list(negspacy_labels(mentions)),
    "speed": medspacy_speed,
}

if __name__ == "__main__":
    job, arguments = json.load(sys.stdin)
    Path(sys.argv[1]).write_text(json.dumps(JOBS[job](*arguments)))
