"""The model card that is written with each model."""

from typing import Any

from crossward.models.profile import Profile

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

This folder holds no note, note vector or id. It does hold how often each label occurred{more}.
Weights can memorise what they were trained on, so share the folder only with those who may see statistics of these
notes.
"""
_RARE = ", which shows that a rare diagnosis was seen"
_PHRASES = ", and phrases that three patients or more share (five, for words outside the code system)"


def model_card(manifest: dict[str, Any], profile: Profile) -> str:
    """Return the model card as Markdown, from the model's manifest and its profile of the training data."""
    task, recipe = manifest["kind"].split("/")
    title, command, label = _TASK_WORDING[task]
    flat = {name: value for name, value in manifest.items() if name not in ("kind", "data")} | manifest.get("data", {})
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
        *(f"| {name.replace('_', ' ').capitalize()} | {_markdown(value)} |" for name, value in flat.items()),
        "",
        f"| {label} | Labels |",
        "|---|---|",
        *(f"| {name} | {count:,} |" for name, count in sorted(profile.labels.items())),
        "",
        _LIMITS.format(more=_RARE * (task == "codes") + _PHRASES * ("phrases" in manifest)),
    ]
    return "\n".join(lines)


def _markdown(value: Any) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case dict():
            return "; ".join(f"{name}: {_markdown(entry)}" for name, entry in value.items()) or "none"
        case list():
            return ", ".join(map(_markdown, value))
    return "".join(f"\\{character}" if character in "|<[`" else character for character in str(value))
