import pytest

from crossward import Coder, audit


@pytest.fixture(scope="session")
def builtin_coder():
    return Coder.builtin()


@pytest.fixture
def audited(builtin_coder):
    def audited(text, codes, impact=False, **cells):
        return audit([{"text": text, "codes": codes, "setting": "inpatient"} | cells], builtin_coder, impact=impact)[0]

    return audited
