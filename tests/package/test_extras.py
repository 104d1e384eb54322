import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from crossward.extras import EXTRAS

ROOT = Path(__file__).parents[2]
WITHOUT_EXTRAS = f"""
import sys
from importlib.machinery import PathFinder

class Hiding(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name not in {[package for extra in EXTRAS.values() for package in extra.packages]}:
            return super().find_spec(name, path, target)

sys.meta_path[sys.meta_path.index(PathFinder)] = Hiding
import crossward
"""


def python_without_extras(program, *arguments):
    command = [sys.executable, "-c", WITHOUT_EXTRAS + program, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT / "tests/stored/format-1", capture_output=True, text=True)


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("train train.csv --code-system codes.csv --encoder encoder --out OUT", "encoder"),
        ("classify test-mentions.csv --model models/assertion-encoder", "encoder"),
        ("federate keygen OUT", "federation"),
        ("study train.csv --by site --out OUT", "analysis"),
        ("mentions test.csv --recipe paper", "spacy"),
    ],
)
def test_a_command_names_the_extra_that_it_lacks(tmp_path, command, extra):
    arguments = [tmp_path / "out" if word == "OUT" else word for word in command.split()]
    result = python_without_extras("from crossward.cli import main; main()", *arguments)
    assert result.returncode == 2
    assert f'-m pip install "crossward[{extra}]"' in result.stderr
    assert not list(tmp_path.iterdir())


def test_python_names_the_extra_and_other_codes_imports_are_left_alone():
    result = python_without_extras("""
from importlib.util import find_spec
print(find_spec("torch"))
try:
    import torch
except ImportError as error:
    print(error)
print(crossward.Coder.load("models/coder").code("Known gout.", top=1)[0].codes[0].code)
try:
    crossward.Coder.load("models/coder-encoder")
except crossward.CrosswardError as error:
    print(error)
""")
    assert result.stdout.splitlines()[:3] == ["None", "No module named 'torch'", "M10.9"]
    assert 'pip install "crossward[encoder]"' in result.stdout


def test_each_message_names_an_extra_that_installs_its_packages():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(EXTRAS) == set(declared) - {"all", "dev"}
    assert declared["all"] == [f"crossward[{','.join(EXTRAS)}]"]
    for name, extra in EXTRAS.items():
        assert set(extra.packages) <= {re.match(r"[\w-]+", requirement)[0] for requirement in declared[name]}
