"""The coordinator and the sites, in one process."""

import json
from dataclasses import replace

import numpy as np
import pytest

from crossward import Coder, CodeSystem, CrosswardError, Settings
from crossward.coding.sources.counts import Counts
from crossward.federation.client.model_selection import best_choice
from crossward.federation.client.site import Site
from crossward.federation.protocol.resources import LocalResources
from crossward.federation.server.aggregation import WeightedAverage
from crossward.federation.server.coordinator import Coordinator
from crossward.federation.simulation.run import LocalSites, split_by_site
from crossward.metrics.confusion import Estimate
from crossward.models.settings import Schedule
from crossward.tasks.datasets.choice import dataset_for
from crossward.tasks.datasets.synthetic import generated_notes

ROWS = [row | {"text": f"Zorvathine. {row['text']}"} for row in generated_notes(45, seed=1)]


class ObservedFederation:
    """Sites whose replies a test can watch, change or withhold."""

    def __init__(self, folder, system, settings):
        self.folder, self.system, self.settings, self.replies = folder, system, settings, []
        self.dataset = dataset_for(system)
        notes = self.dataset.read(ROWS)
        self.parts = split_by_site(notes, self.dataset.sites(notes, "site"))
        self.members = {name: self.site(name) for name in self.parts}
        self.names = sorted(self.members)
        self.intercept = lambda name, request, reply: reply

    def site(self, name, resources=None):
        notes = self.parts[name]
        resources = resources or LocalResources(self.settings, self.system)
        return Site(self.folder / name, resources, notes, [])

    def ask(self, request, **options):
        for name, reply in LocalSites(self.members).ask(request, **options):
            self.replies.append(reply)
            if reply := self.intercept(name, request, reply):
                yield name, reply

    def run(self, quorum=None):
        coordinator = Coordinator(
            self.folder / "hub", LocalResources(self.settings, self.system), Schedule(2), self.names
        )
        coordinator.run(self, quorum)
        return coordinator.history

    def checksums(self):
        return json.loads((self.folder / "hub/model/model.json").read_text())["files"]


@pytest.fixture
def federation(tmp_path, small_system, tiny_encoder):
    return ObservedFederation(tmp_path, small_system, Settings(encoder=str(tiny_encoder), fine_tune=True))


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, small_system, tiny_encoder):
    settings = Settings(encoder=str(tiny_encoder), fine_tune=True)
    federation = ObservedFederation(tmp_path_factory.mktemp("undisturbed"), small_system, settings)
    federation.run()
    return federation


def test_fedavg_weighs_sites_by_their_notes_and_a_codes_row_by_those_that_have_it():
    mean = WeightedAverage()
    for value, notes, having in ((1, 1, [1, 0, 0]), (5, 3, [1, 2, 0])):
        arrays = {"plain": np.full(2, value, np.float32), "rows": np.full((3, 2), value, np.float32)}
        mean.add(arrays, {"plain": notes, "rows": np.array(having)}.__getitem__)
    assert {name: array.tolist() for name, array in mean.result().items()} == {
        "plain": [4, 4],
        "rows": [[3, 3], [5, 5], [0, 0]],
    }


def test_a_name_in_every_note_is_in_no_message_and_the_word_embeddings_are_not_sent(undisturbed):
    sent = b"".join(reply.header + " ".join(reply.arrays).encode() for reply in undisturbed.replies)
    assert b'"phrases": {"' in sent
    assert b"encoder.layer.0" in sent
    assert b"orvat" not in sent.lower()
    assert b"word_embeddings" not in sent


def test_a_pair_leaves_only_if_three_patients_have_it_in_the_code_systems_words(undisturbed):
    vocabulary = Coder.builtin(undisturbed.system).model.index.vocabulary
    sent = [reply.metadata["terms"]["phrases"] for reply in undisturbed.replies if reply.kind == "count"]
    assert min(count for phrases in sent for _, pairs in phrases.values() for count in pairs.values()) == 3
    assert all(vocabulary.is_official(word) for phrases in sent for phrase in phrases for word in phrase.split())


def test_each_message_is_logged_with_its_size_and_hash(undisturbed):
    lines = [json.loads(line) for line in (undisturbed.folder / "general/messages.jsonl").read_text().splitlines()]
    logged = [(line["kind"], line["bytes"], line["sha256"]) for line in lines if line["direction"] == "sent"]
    assert logged == [(reply.kind, reply.size, reply.sha256) for reply in undisturbed.replies[::3]]


@pytest.mark.parametrize("kind", ["train", "fit_scorer", "finish"])
def test_a_killed_coordinator_and_restarted_sites_resume_to_the_same_model(federation, undisturbed, kind):
    def die_midway(name, request, reply):
        if (name, request.kind, request.metadata.get("round", 1)) == ("heart-centre", kind, 1):
            raise KeyboardInterrupt
        return reply

    federation.intercept = die_midway
    with pytest.raises(KeyboardInterrupt):
        federation.run()
    again = ObservedFederation(federation.folder, federation.system, federation.settings)
    assert again.run().delivered == again.names
    assert again.checksums() == undisturbed.checksums()
    assert "count" not in [reply.kind for reply in again.replies]


def test_a_site_restarted_while_the_scorer_is_fitted_is_caught_up(federation, undisturbed):
    restarts = ["general"]

    def restart(name, request, reply):
        if request.kind == "fit_scorer" and restarts == [name]:
            federation.members[name] = federation.site(restarts.pop())
        return reply

    federation.intercept = restart
    federation.run()
    assert "unprepared" in [reply.kind for reply in federation.replies]
    assert federation.checksums() == undisturbed.checksums()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda array: array * np.nan, "NaN"),
        (lambda array: array[None], "wrong shape"),
        (np.float64, "wrong shape or type"),
    ],
)
def test_a_bad_update_is_refused_by_the_sites_name(federation, spoil, cause):
    def intercept(name, request, reply):
        spoiled = {key: spoil(array) for key, array in reply.arrays.items()}
        return replace(reply, arrays=spoiled) if name == "lung-clinic" else reply

    federation.intercept = intercept
    with pytest.raises(CrosswardError, match=f"The site lung-clinic sent an update with .*{cause}"):
        federation.run()


def test_with_a_quorum_the_history_says_who_was_missing(federation):
    federation.intercept = lambda name, request, reply: None if (name, request.kind) == ("general", "train") else reply
    missing = {step["name"]: step["missing"] for step in federation.run(quorum=2).steps if step["missing"]}
    assert missing == {"round 1 of 2": ["general"], "round 2 of 2": ["general"]}


@pytest.mark.parametrize(
    ("differently", "cause"),
    [
        (lambda federation: LocalResources(federation.settings, federation.system, version="0.0"), "another version"),
        (lambda federation: LocalResources(Settings(encoder="none"), federation.system), "--encoder"),
        (
            lambda federation: LocalResources(
                federation.settings, CodeSystem.from_rows("small", [("I10", "Hypertension")])
            ),
            "--code-system",
        ),
        (lambda federation: LocalResources(replace(federation.settings, cues=("es",)), federation.system), "--cues"),
    ],
)
def test_a_mismatch_stops_both_ends_before_anything_is_counted(federation, differently, cause):
    site = federation.members["general"] = federation.site("general", differently(federation))
    with pytest.raises(CrosswardError, match=f"The site general .*{cause}"):
        federation.run()
    assert cause in str(site.refusal)
    assert [reply.kind for reply in federation.replies] == ["mismatch"]


def test_a_site_refuses_to_be_asked_about_a_name(federation):
    def plant(name, request, reply):
        if reply.kind == "count":
            reply.metadata["terms"]["phrases"]["sorvatin"] = [3, {"I10": 3}]
        return reply

    federation.intercept = plant
    with pytest.raises(CrosswardError, match="not made of the code system's words"):
        federation.run()


def test_a_sites_counts_can_be_taken_out_of_the_sum_again():
    site = Counts.from_data({"notes": 5, "codes": {"A": 3}, "named": {}, "hits": {}, "phrases": {"a": [4, {"A": 3}]}})
    other = Counts.from_data({"notes": 7, "codes": {"B": 4}, "named": {}, "hits": {}, "phrases": {"a": [5, {"B": 4}]}})
    assert (site + other).phrases == {"a": (9, {"A": 3, "B": 4})}
    assert site + other - site == other


@pytest.mark.parametrize(("gain", "kept"), [(0.009, "adapted"), (0.011, "local-only"), (-0.5, "adapted")])
def test_the_adapted_model_is_kept_unless_another_wins_by_a_standard_error(gain, kept):
    assert best_choice({"local-only": Estimate(gain, (gain - 0.0196, gain + 0.0196))}) == kept


def test_a_site_cannot_change_its_notes_or_its_federation_midway(undisturbed):
    folder, notes = undisturbed.folder / "general", undisturbed.parts["general"]
    resources = LocalResources(undisturbed.settings, undisturbed.system)
    assert Site(folder, resources, notes, []).finished
    for changed in ((notes[1:], []), (notes, [], "another federation")):
        with pytest.raises(CrosswardError, match="other data, parties or settings"):
            Site(folder, resources, *changed)
