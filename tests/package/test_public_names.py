import subprocess
import sys
import tomllib
from pathlib import Path

import crossward


def test_the_version_is_the_projects():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert crossward.__version__ == project["version"]


def test_dir_lists_the_public_names_without_importing_them():
    program = "import sys, crossward; print(*dir(crossward), 'numpy' in sys.modules)"
    *names, imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"Coder", "train", "study", "__version__"} <= set(names)
    assert imported == "False"
