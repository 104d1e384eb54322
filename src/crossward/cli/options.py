"""Options that several commands share."""

import functools
import inspect
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from crossward.coding.results import CareSetting, Scope
from crossward.errors import CrosswardError
from crossward.models.settings import Recipe, Settings
from crossward.notes.columns import Layout

if TYPE_CHECKING:
    from crossward.coding.coder import Coder

Command = Callable[..., None]

Model = Annotated[
    Path | None, Option(metavar="DIR", help="A model that `train` wrote. Without one, the built-in rules.")
]
Labels = Annotated[
    Path | None, Option(metavar="FILE", help="A second table with one code a row, joined on the note or the admission.")
]
CodeSystemFile = Annotated[
    str | None,
    Option("--code-system", metavar="ZIP|FOLDER|URL|FILE", help="A release, or a table of code and description."),
]
IcdVersion = Annotated[
    int | None, Option(min=9, max=10, help="Which ICD revision of the --code-system table is meant.")
]
CodingScope = Annotated[
    Scope | None,
    Option(help="What would be billed, or every condition mentioned. Billed, unless a model was trained otherwise."),
]
Setting = Annotated[
    CareSetting | None, Option(help="Whose guidelines apply. Without it, each note's row or headers decide.")
]
Threshold = Annotated[
    float | None,
    Option(min=0, max=1, metavar="P", help="The lowest probability to assign. The model's threshold, if left out."),
]
Device = Annotated[str | None, Option(metavar="NAME", help="cpu, cuda, cuda:1 or mps. A GPU, if there is one.")]
CueSources = Annotated[
    list[str] | None,
    Option("--cues", metavar="LANGUAGE|FILE", help="en, es, ru or a file. To extend en, name it and then the file."),
]
Encoder = Annotated[
    str | None, Option(metavar="NAME|FOLDER|none", help="A Hugging Face encoder, or none to train offline without one.")
]
BatchTokens = Annotated[int, Option(min=1, metavar="N", help="The most tokens in a step. Lower it to save memory.")]
Workers = Annotated[int | None, Option(min=1, metavar="N", help="Processes. One a core, if left out.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def layout_options(
    text_column: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="The column of text. Repeat to join several.")
    ] = None,
    id_column: Annotated[str | None, Option(metavar="COLUMN", help="The column of note ids.")] = None,
    patient_column: Annotated[str | None, Option(metavar="COLUMN", help="The column of patient ids.")] = None,
    codes_column: Annotated[str | None, Option(metavar="COLUMN", help="The column of codes.")] = None,
    date_column: Annotated[
        str | None, Option(metavar="COLUMN", help="The column of dates, which decide the release.")
    ] = None,
    site_column: Annotated[
        str | None, Option(metavar="COLUMN", help="The column of hospitals or coding teams, for forecasts.")
    ] = None,
    disease_column: Annotated[str | None, Option(metavar="COLUMN", help="The column of mentioned diseases.")] = None,
    label_column: Annotated[str | None, Option(metavar="COLUMN", help="The column of Yes, No and Maybe.")] = None,
    where: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=VALUE", help="Keep only these rows. Repeat for more values or columns."),
    ] = None,
    group_by: Annotated[
        str | None, Option(metavar="COLUMN", help="Read the notes of an admission as one record.")
    ] = None,
    join_on: Annotated[
        str | None, Option(metavar="COLUMN", help="The column that --labels shares with the notes.")
    ] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None,
    input_format: Annotated[
        str | None, Option("--format", metavar="SUFFIX", help="The input's format, if its name does not say.")
    ] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="Such as windows-1252 or utf-16. UTF-8, if left out.")
    ] = None,
    keep_superseded: Annotated[
        bool, Option("--keep-superseded", help="Also read FHIR and HL7 documents that were replaced.")
    ] = False,
) -> Layout:
    """Return the `Layout` that the options for reading a table describe."""
    filters: dict[str, list[str]] = {}
    for condition in where or ():
        column, equals, value = condition.partition("=")
        if not equals:
            raise CrosswardError("--where takes COLUMN=VALUE, as in --where note_type=DS.")
        filters.setdefault(column.strip(), []).append(value.strip())
    columns = text_column or (), id_column, patient_column, codes_column, date_column
    more_columns = disease_column, label_column, site_column
    return Layout(*columns, filters, group_by, join_on, sheet, input_format, *more_columns, encoding, keep_superseded)


def training_options(
    epochs: Annotated[
        int | None, Option(min=1, metavar="N", help="Passes over the notes. The recipe's default, if left out.")
    ] = None,
    seed: Annotated[
        int, Option(min=0, max=2**31, metavar="N", help="On a CPU, the same seed gives the same model.")
    ] = 0,
    fine_tune: Annotated[
        bool | None, Option("--fine-tune/--freeze", help="Whether to train the encoder. Automatic, if left out.")
    ] = None,
    device: Device = None,
    batch_tokens: BatchTokens = 4096,
    cues: CueSources = None,
    attention: Annotated[bool, Option(help="Coding paper's recipe: label attention, or a linear head.")] = True,
    punctuation: Annotated[bool, Option(help="Coding paper's recipe: keep punctuation.")] = True,
    chinese: Annotated[bool, Option(help="Coding paper's recipe: keep Chinese characters.")] = True,
) -> Callable[[Recipe, str | None], Settings]:
    """Return a function from a recipe and an encoder to `Settings`.

    Each command declares those two options itself, since their defaults differ.
    """
    rest = epochs, seed, fine_tune, device, batch_tokens, tuple(cues or ()), attention, punctuation, chinese
    return lambda recipe, encoder: Settings(recipe, encoder, *rest)


def expanding(**groups: Callable[..., Any]) -> Callable[[Command], Command]:
    """Return a decorator that adds shared groups of options to a command.

    Each group is a function whose parameters are options. The command receives the function's result in the parameter
    that has the group's name. A command that has `--out` is first stopped from overwriting any of its inputs.
    """

    def decorate(command: Command) -> Command:
        members = {name: inspect.signature(group).parameters for name, group in groups.items()}
        declared = [
            parameter for parameter in inspect.signature(command).parameters.values() if parameter.name not in groups
        ]
        parameters = [
            parameter.replace(kind=parameter.KEYWORD_ONLY)
            for parameter in (*declared, *(member for group in members.values() for member in group.values()))
        ]

        @functools.wraps(command)
        def expanded(**given: Any) -> None:
            _protect_inputs(given)
            built = {name: groups[name](**{member: given.pop(member) for member in members[name]}) for name in groups}
            command(**given, **built)

        expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return expanded

    return decorate


def load_coder(
    model: Path | None, device: str | None, code_system: str | None, icd_version: int | None, cues: list[str] | None
) -> "Coder":
    """Return the trained coder in `model`, or else the built-in coder with this code system and cues."""
    from crossward.coding.coder import Coder

    if model and (icd_version or cues):
        raise CrosswardError("A trained model keeps its own ICD revision and cues. Give those options to `train`.")
    return Coder.load(model, device, code_system) if model else Coder.builtin(code_system, cues or (), icd_version)


def refuse_to_overwrite(source: Path, out: Path | None) -> None:
    """Raise an error if `out` is `source`, the file on standard input, or a file read from the folder `source`."""
    if not (out and os.path.exists(out)):  # noqa: PTH110  (Path raises for a name that is too long)
        return
    name, overwrites = str(source), False
    with suppress(OSError, ValueError):
        if name == "-":
            name, overwrites = "the file on standard input", os.path.samestat(os.fstat(0), out.stat())
        elif out.is_file() and source.is_dir() and out.resolve().is_relative_to(source.resolve()):
            from crossward.models.folder import MANIFEST
            from crossward.notes.folders import holds_notes

            name, overwrites = str(out), holds_notes(out) or (source / MANIFEST).exists()
        else:
            overwrites = out.samefile(source)
    if overwrites:
        raise CrosswardError(f"--out would overwrite an input, {name}. Name another file.")


def _protect_inputs(given: Mapping[str, Any]) -> None:
    """Check a command's `--out` against every other argument and option that names a file or folder."""
    if not (out := given.get("out")):
        return
    for name, value in given.items():
        # A string may name a file, as --cues does. As a folder's name it may be chance: --recipe paper --out paper.
        kinds = (Path, str) if Path(out).suffix or name in ("encoder", "code_system") else (Path,)
        for source in value if isinstance(value, list | tuple) else [value]:
            if name != "out" and source and isinstance(source, kinds):
                refuse_to_overwrite(Path(source), Path(out))
