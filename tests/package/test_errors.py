import inspect
import pickle
import re
from pathlib import Path

import pytest

import crossward
from crossward.errors import CrosswardError, in_python_terms


def test_one_mistake_names_an_argument_in_python_and_an_option_on_the_command_line(tmp_path, run):
    path = tmp_path / "notes.csv"
    path.write_text("first,second\n1,2\n")
    with pytest.raises(CrosswardError, match=r"`Layout\.text`") as raised:
        crossward.mentions(path)
    assert "--text-column" not in str(raised.value)
    assert "--text-column" in pickle.loads(pickle.dumps(raised.value)).for_command_line
    assert "--text-column" in run("mentions", path).err


@pytest.mark.parametrize(
    ("written", "in_python"),
    [
        ("Use --encoder none.", 'Use `encoder="none"`.'),
        ("Lower --batch-tokens, or use --freeze.", "Lower `batch_tokens`, or use `fine_tune=False`."),
        ("Draw others with `crossward pick --for forecast`.", None),
        ("notes--by.csv, a/--by and --by.csv are empty.", None),
    ],
)
def test_options_become_arguments_and_other_text_is_kept(written, in_python):
    assert str(CrosswardError(written)) == (in_python or written)


def test_each_option_that_the_library_names_is_a_real_argument():
    public = [getattr(crossward, name) for name in crossward.__all__ if name != "CrosswardError"]
    arguments = {name for item in public for name in inspect.signature(item).parameters}
    arguments |= {f"Layout.{name}" for name in inspect.signature(crossward.Layout).parameters}
    named = set()
    for path in Path(crossward.__file__).parent.rglob("*.py"):
        if not {"cli", "deployment"} & set(path.parts[-4:]) and path.name != "errors.py":
            for line in re.findall(r'(?<!")"[^"\n]+"(?!")', path.read_text("utf-8")):
                named |= set(re.findall(r"`(\w[\w.]*)", in_python_terms(line))) - set(re.findall(r"`(\w[\w.]*)", line))
    assert "Layout.patient" in named
    assert named <= arguments
