"""The model card that is written with each model."""

from typing import Any

from crossward.models.profile import Profile
from crossward.tasks.train.summary import findings, warnings

_TASK_WORDING = {
    "codes": ("An ICD coder", "crossward code NOTES --model FOLDER", "Chapter"),
    "assertion": ("A diagnosis assertion model", "crossward classify MENTIONS --model FOLDER", "Class"),
}
_LIMITS = """\
## Limits

- Its answers are suggestions, for a person to check against the note.
- The validation scores are from the notes that it was trained on, or from notes given with them, and the same notes
  chose its settings. Expect less at another site, and measure it there with `crossward evaluate`.

## Privacy

This folder holds no note, note vector or id. {holds}
Weights can memorise what they were trained on, so share the folder only with those who may see statistics of these
notes.
"""
_LABELS = "It does hold how often each label occurred."
_ALL_CODES = "It does hold how often each code occurred, which shows that a rare diagnosis was seen."
_COMMON_CODES = """\
It holds no count or learned row for a code that fewer than three patients have across the sites.
If a site had no patient ids, it declared that each of its rows is another patient."""
_SHARED_PHRASES = "Its phrases are made of the code system's words, and three patients of one site share each."
_PHRASES = "It holds phrases that three patients or more share (five, for words outside the code system)."
_FORMAT_1_PHRASES = (
    "It is from a run of release 0.1.0, so it may hold a patient's name. Train again before you share it."
)
_PHRASES_OF_NOTES = """\
The notes had no patient ids, so a stored phrase is in three notes or more, which may all be one patient's.
Such a phrase is made of the code system's words.
A word that may be a name is stored only for a code whose own terms have it."""


def model_card(manifest: dict[str, Any], profile: Profile) -> str:
    """Return the model card as Markdown, from the model's manifest and its profile of the training data."""
    task, recipe = manifest["kind"].split("/")
    title, command, label = _TASK_WORDING[task]
    flat = {name: value for name, value in manifest.items() if name not in ("kind", "data")} | manifest.get("data", {})
    shown = [*findings(manifest), *warnings(manifest)]
    lines = [
        f"# {title}",
        "",
        f"Trained by crossward with its {recipe} recipe. The folder is whole in itself, and loads offline:",
        "",
        f"    {command}",
        "",
        *(["## What validation showed", "", *(f"- {sentence}" for sentence in shown), ""] if shown else []),
        "## Training",
        "",
        "| | |",
        "|---|---|",
        *(f"| {name.replace('_', ' ').capitalize()} | {_markdown(value)} |" for name, value in flat.items()),
        "",
        f"| {label} | Labels |",
        "|---|---|",
        *(f"| {name} | {count:,} |" for name, count in sorted(profile.labels.items())),
        "",
        _LIMITS.format(holds=_what_it_holds(manifest)),
    ]
    return "\n".join(lines)


def _what_it_holds(manifest: dict[str, Any]) -> str:
    if not manifest["kind"].startswith("codes/"):
        return _LABELS
    if manifest.get("rare_codes") is False:
        codes, phrases = _COMMON_CODES, _SHARED_PHRASES
    elif manifest.get("rare_codes"):
        codes, phrases = _ALL_CODES, _FORMAT_1_PHRASES
    else:
        codes, phrases = _ALL_CODES, _PHRASES if manifest.get("patient_ids") else _PHRASES_OF_NOTES
    return f"{codes}\n{phrases}" if "phrases" in manifest else codes


def _markdown(value: Any) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case dict():
            return "; ".join(f"{name}: {_markdown(entry)}" for name, entry in value.items()) or "none"
        case list():
            return ", ".join(map(_markdown, value))
    return "".join(f"\\{character}" if character in "|<[`" else character for character in str(value))
