"""The manual's examples, run as a reader would type them, on generated notes and with a tiny encoder.

`sh` and `python` blocks are run in their order on the page. A `python` block states what it prints in a comment after
`print(...)`, or in the comment lines that end it, and that output is checked. Commands in other blocks, which wait for
a person or for another machine, are only checked for valid options.
"""

import io
import json
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
import typer.main

import crossward
from crossward.cli import app
from crossward.encoding.encoder import Encoder
from crossward.tasks.datasets.synthetic import generated_notes

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def commands(block):
    """(standard input, arguments) of each crossward command."""
    for line in block.replace("\\\n", " ").splitlines():
        if found := re.fullmatch(
            r'(?:\$ )?(?:echo "(.*)" \| )?(?:torchrun .* -m |accelerate .* -m )?crossward (.*)', line
        ):
            yield found[1] or "", shlex.split(found[2], comments=True)


def stated_output(block):
    """The lines that a Python example says it prints."""
    closing_comments = re.search(r"(?:^# .*\n)*\Z", block, re.MULTILINE)[0].splitlines()
    return re.findall(r"print\(.*\)  # (.*)", block) + [line.removeprefix("# ") for line in closing_comments]


def without_digits_of_probabilities(lines):
    """Refitting the built-in coder changes its probabilities, which need not change the manual."""
    return [re.sub(r"(?<= )[01]\.\d\d(?= |$)", "0.00", line.rstrip()) for line in lines]


@pytest.fixture(scope="module")
def files(tmp_path_factory, small_system):
    folder = tmp_path_factory.mktemp("manual")
    coded, other = (pd.DataFrame(generated_notes(count, seed)) for count, seed in ((60, 1), (36, 2)))
    coded.to_csv(folder / "coded.csv", index=False)
    other.to_csv(folder / "other-coded.csv", index=False)
    other.drop(columns="codes").rename(columns={"site": "specialty"}).to_csv(folder / "notes.csv", index=False)
    crossward.train(coded, folder / "my-coder", crossward.Settings(encoder="none"), code_system=small_system)
    crossward.pick(other, folder / "my-coder", count=10).to_csv(folder / "labelled.csv", index=False)
    mentions = crossward.mentions(coded, terms=["icd10cm"])
    mentions.rename(columns={"predicted": "label"}).to_csv(folder / "labelled-mentions.csv", index=False)

    admissions = coded.assign(subject_id=coded.index, hadm_id=coded.index + 100)
    notes = admissions[["subject_id", "hadm_id", "text"]]
    labels = admissions.assign(icd_code=admissions["codes"].str.replace(".", "").str.split(";")).explode("icd_code")
    labels = labels[["subject_id", "hadm_id", "icd_code"]]
    notes.assign(note_id=coded["id"], note_type="DS").to_csv(folder / "discharge.csv.gz", index=False)
    labels.assign(icd_version=10).to_csv(folder / "diagnoses_icd.csv.gz", index=False)
    icd9 = {code: f"{400 + number}1" for number, code in enumerate(sorted(set(labels["icd_code"])))}
    notes.assign(category="Discharge summary").rename(columns=str.upper).to_csv(folder / "NOTEEVENTS.csv", index=False)
    labels.assign(icd9_code=labels["icd_code"].map(icd9)).drop(columns="icd_code").to_csv(
        folder / "DIAGNOSES_ICD.csv", index=False
    )
    pd.DataFrame({"ICD9_CODE": icd9.values(), "LONG_TITLE": [f"Disease {code}" for code in icd9]}).to_csv(
        folder / "D_ICD_DIAGNOSES.csv", index=False
    )
    return folder


@each_page
@pytest.mark.usefixtures("briefly_fitted")
def test_the_examples_run(page, files, run, tiny_encoder, small_system, tmp_path, monkeypatch, capfd):
    load = Encoder.load
    tiny = lambda source, *rest, **named: load(source if Path(source).exists() else tiny_encoder, *rest, **named)  # noqa: E731
    monkeypatch.setattr(Encoder, "load", tiny)
    builtin = crossward.CodeSystem.builtin
    monkeypatch.setattr("crossward.coding.paper.training.EPOCHS", 1)
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "files"))
    for language, block in blocks(page):
        # Stated output is checked with the real code system. Everything else runs on a small one, for speed.
        stated = stated_output(block) if language == "python" else []
        monkeypatch.setattr(crossward.CodeSystem, "builtin", builtin if stated else lambda: small_system)
        if language == "python":
            capfd.readouterr()
            exec(block, {})
            printed = iter(capfd.readouterr().out.splitlines())
            assert [line for line in stated if line not in printed] == [], block
        for given, arguments in commands(block) if language == "sh" else ():
            monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(given.encode())))
            result = run(*arguments)
            assert result.status == 0, (arguments, result.err)


def test_the_terminal_example_is_what_the_command_prints(run, monkeypatch):
    (example,) = (block for _, block in blocks(ROOT / "docs/coding.md") if block.startswith("$ "))
    ((given, arguments),) = commands(example)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(given.encode())))
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "110")
    printed = re.sub(r"\x1b\[[\d;]*m", "", run(*arguments).out)
    real, shown = printed.strip().splitlines(), example.splitlines()[1:]
    assert without_digits_of_probabilities(real) == without_digits_of_probabilities(shown)


def test_the_json_example_is_what_the_command_prints(run, tmp_path):
    (example,) = (block for language, block in blocks(ROOT / "docs/coding.md") if language == "json")
    (tmp_path / "notes.csv").write_text("id,text\n7,Has hyperlipidemia.\n")
    (printed,), shown = run("code", tmp_path / "notes.csv").rows, json.loads(example)
    for code in printed["codes"] + shown["codes"]:
        assert 0 < code.pop("probability") <= 1
    assert printed == shown


@each_page
def test_every_command_has_the_options_that_it_is_given(page):
    for _, arguments in (found for _, block in blocks(page) for found in commands(block)):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command, arguments = command.commands[arguments[0]], arguments[1:]
        assert command.make_context("crossward", arguments).args == []


@each_page
def test_every_link_leads_to_a_page_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], anchor


def test_the_command_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts/write_command_reference.py"))
    assert script["PAGE"].read_text("utf-8") == script["reference"](), "Run scripts/write_command_reference.py"


def test_the_python_reference_has_every_public_name():
    reference = (ROOT / "docs/python.md").read_text("utf-8")
    assert [name for name in crossward.__all__ if f"| `{name}" not in reference or not getattr(crossward, name)] == []
