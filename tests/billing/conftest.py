import pytest

from crossward import Coder


@pytest.fixture(scope="session")
def coder():
    return Coder.builtin()


@pytest.fixture(scope="session")
def bill(coder):
    """Code a text in April 2026's release. Keywords are the other cells of its row."""

    def bill(text, top=None, scope=None, **cells):
        return coder.code([{"text": text, "date": "2026-05-01"} | cells], top=top, scope=scope)[0]

    return bill
