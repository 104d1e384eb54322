from contextlib import contextmanager

import pytest
from pydantic import TypeAdapter

from crossward import Coder
from crossward.review.actions import Action
from crossward.review.session import open_session

_ACTION = TypeAdapter(Action)


@pytest.fixture(scope="session")
def coder():
    return Coder.load()


@pytest.fixture
def db(tmp_path):
    return tmp_path / "review.db"


@pytest.fixture
def opened(coder, db, monkeypatch):
    """Open a review, read to its end. `do` acts on an item as it now is."""
    monkeypatch.setattr("crossward.CodeSearch.prepare", lambda self: None)  # Most tests never search.

    @contextmanager
    def opened(table, model=coder, name="first", **options):
        with open_session(table, db, model, name, **{"reviewer": "coder-1"} | options) as session:

            def do(action, code=None, on=1, version=None, **more):
                fields = {"do": action} | ({"code": code} if code else {}) | more
                version = session.view(on)["version"] if version is None else version
                return session.decide(on, version, _ACTION.validate_python(fields))

            session.do = do
            assert session.importer.done.wait(120)
            yield session

    return opened
