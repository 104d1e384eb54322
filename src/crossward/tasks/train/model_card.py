"""The model card that is written with each model."""

from typing import Any

from crossward.models.profile import Profile

_USE = {
    "codes": ("An ICD coder", "crossward code NOTES --model FOLDER", "Chapter"),
    "assertion": ("A diagnosis assertion model", "crossward classify MENTIONS --model FOLDER", "Class"),
}
_LIMITS = """\
## Limits

- Its answers are suggestions, for a person to check against the note.
- The validation scores are from the notes that it was trained on, or from notes given with them, and the same notes
  chose its settings. Expect less at another site, and measure it there with `crossward evaluate`.

## Privacy

This folder holds no note, note vector or id. It does hold how often each label occurred{more}.
Weights can memorise what they were trained on, so share the folder only with those who may see statistics of these
notes.
"""
_RARE = ", which shows that a rare diagnosis was seen"
_PHRASES = ", and phrases that three patients or more share (five, for words outside the code system)"


def model_card(facts: dict[str, Any], profile: Profile) -> str:
    task, recipe = facts["kind"].split("/")
    title, command, label = _USE[task]
    flat = {name: value for name, value in facts.items() if name not in ("kind", "data")} | facts.get("data", {})
    lines = [
        f"# {title}",
        "",
        f"Trained by crossward with its {recipe} recipe. The folder is whole in itself, and loads offline:",
        "",
        f"    {command}",
        "",
        "## Training",
        "",
        "| | |",
        "|---|---|",
        *(f"| {name.replace('_', ' ').capitalize()} | {_shown(value)} |" for name, value in flat.items()),
        "",
        f"| {label} | Labels |",
        "|---|---|",
        *(f"| {name} | {count:,} |" for name, count in sorted(profile.labels.items())),
        "",
        _LIMITS.format(more=_RARE * (task == "codes") + _PHRASES * ("phrases" in facts)),
    ]
    return "\n".join(lines)


def _shown(value: Any) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case dict():
            return "; ".join(f"{name}: {_shown(each)}" for name, each in value.items()) or "none"
        case list():
            return ", ".join(map(_shown, value))
    return "".join(f"\\{each}" if each in "|<[`" else each for each in str(value))
