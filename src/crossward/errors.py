"""The error that reports a user's mistake, worded for the command line and for Python.

Write each message with the command line's options. `in_python_terms` turns them into the names of Python arguments.
"""

import re

_WITH_VALUE = "encoder none|recipe paper|task assertion|unit sentence"
_COMMAND_OR_OPTION = re.compile(rf"`crossward [^`]*`|(?<![\w/\\.-])--(?:{_WITH_VALUE}|[a-z][a-z-]*)(?![\w-]|\.\w)")
# The options whose Python argument is not simply the same name with underscores.
_ARGUMENTS = {
    "--color": "colour",
    "--encoding": "Layout.encoding",
    "--fine-tune": "fine_tune=True",
    "--format": "Layout.format",
    "--freeze": "fine_tune=False",
    "--group-by": "Layout.group_by",
    "--join-on": "Layout.join_on",
    "--keep-superseded": "Layout.keep_superseded",
    "--no-attention": "label_attention=False",
    "--no-chinese": "chinese=False",
    "--no-punctuation": "punctuation=False",
    "--sheet": "Layout.sheet",
    "--where": "Layout.where",
}


class CrosswardError(Exception):
    """A problem that the user can fix. The message names the cause and the fix, and never quotes a note.

    `str(error)` names Python arguments, and `error.for_command_line` names options.
    """

    @property
    def for_command_line(self) -> str:
        """The message as it was written, with options such as `--text-column`."""
        return super().__str__()

    def __str__(self) -> str:
        return in_python_terms(self.for_command_line)


def in_python_terms(message: str) -> str:
    """Replace each option in a message by its Python argument. A whole command in backticks is left as it is."""
    return _COMMAND_OR_OPTION.sub(lambda match: _argument(match[0]), message)


def _argument(option: str) -> str:
    if option.startswith("`"):
        return option
    name, _, value = option.removeprefix("--").replace("-", "_").partition(" ")
    if name.endswith("_column"):
        name = f"Layout.{name.removesuffix('_column')}"
    return f'`{name}="{value}"`' if value else f"`{_ARGUMENTS.get(option, name)}`"
