"""What `train` and the model card say of a coder's labels, and of how it compares with the built-in coder."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from crossward.notes.reading import Note
from crossward.progress import counted

_NEARLY_ALL = 0.9
_MAX_NAMED = 5
_SCOPES = {
    "billed": "The labels are like billed codes, so by default it gives a claim in billing order (--scope billed).",
    "mentioned": "By default it gives the codes as the labels have them, most probable first (--scope mentioned).",
}
_DENIED = {
    True: "Validation shows that the labels code what is denied, a relative's or hypothetical, so it may too.",
    False: "It assigns no code whose only evidence is denied, a relative's or hypothetical.",
}
_FOLLOWS_BUILTIN = (
    "Validation showed no clear gain over the built-in coder, so it assigns that coder's codes, and uses what it "
    "learned to rank them and to suggest others. Train again when you have more coded notes."
)


def codes_of_nearly_every_note(notes: Sequence[Note]) -> list[str]:
    """Return the codes that so many notes have that training cannot learn when they do not apply."""
    counts = Counter(code for note in notes for code in note.codes)
    return sorted(code for code, count in counts.items() if count >= _NEARLY_ALL * len(notes))


def findings(facts: dict[str, Any]) -> list[str]:
    """Return sentences on what validation showed, from a model's manifest. Only the default coder has any."""
    if "scope" not in facts:
        return []
    sentences = [
        f"Its candidates held {facts['candidate_recall']:.0%} of the validation notes' codes.",
        _SCOPES[facts["scope"]],
        _DENIED[facts["assigns_denied"]],
    ]
    if facts.get("follows_builtin"):
        sentences.insert(0, _FOLLOWS_BUILTIN)
    elif "builtin_micro_f1" in facts:
        own, builtin = facts["validation_micro_f1"], facts["builtin_micro_f1"]
        sentences.insert(0, f"The built-in coder's validation micro-F1 is {builtin:.3f}, against this one's {own:.3f}.")
    if notes := facts.get("notes_with_a_principal"):
        sentences.append(f"It learned the principal diagnosis from {counted(notes, 'note')}.")
    return sentences


def warnings(facts: dict[str, Any]) -> list[str]:
    """Return the reasons to doubt a coder, from its manifest."""
    doubts = []
    if codes := facts.get("codes_of_nearly_every_note"):
        named = ", ".join(codes[:_MAX_NAMED]) + (" and others" if codes[_MAX_NAMED:] else "")
        doubts.append(
            f"All or nearly all of the training notes have {named}, so the model may give that to any note. "
            "Add notes without it."
        )
    if not facts.get("follows_builtin") and facts.get("builtin_micro_f1", 0) > facts.get("validation_micro_f1", 1):
        doubts.append("The built-in coder did better on the validation notes. Use it until you have more coded notes.")
    return doubts
