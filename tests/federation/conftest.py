import pytest


@pytest.fixture(scope="module", autouse=True)
def brief_scorer():
    """A federation fits some twenty scorers, and these tests are not of their accuracy."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("crossward.coding.ranking.scorer._MIN_STEPS", 1)
        patch.setattr("crossward.coding.ranking.scorer._SNAPSHOTS", 2)
        yield
