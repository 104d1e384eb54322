import hashlib

from crossward.models import training_sites
from crossward.models.training_sites import TrainingSites

NOTES = {"St Mary": 40, "north": 50}


def test_a_guess_of_a_sites_name_cannot_be_confirmed_without_the_trainers_secret(monkeypatch):
    sites = TrainingSites.of(NOTES)
    assert (sites.are_recognizable, "st-mary" in sites, "south" in sites) == (True, True, False)
    monkeypatch.setattr(training_sites, "_secret", lambda: b"another user's")
    assert (sites.are_recognizable, "St Mary" in sites) == (False, False)
    assert sites.notes.keys().isdisjoint(TrainingSites.of(NOTES).notes)


def test_the_secret_is_private_and_outlasts_the_process(monkeypatch, tmp_path):
    monkeypatch.setattr("platformdirs.user_data_path", lambda name: tmp_path)
    assert training_sites._secret.__wrapped__() == training_sites._secret.__wrapped__()
    assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600]


def test_the_sites_of_a_format_1_model_are_still_recognized():
    sites = TrainingSites({hashlib.sha256(name).hexdigest()[:16]: 40 for name in (b"stmary", b"north")})
    assert (sites.are_recognizable, "St Mary" in sites, "south" in sites) == (True, True, False)
