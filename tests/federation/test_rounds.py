"""The coordinator and the sites, in one process, with real keys and masks."""

import json
from dataclasses import replace

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from crossward import Coder, CodeSystem, CrosswardError, Settings
from crossward.coding.sources.counts import Counts
from crossward.federation.client.model_selection import best_choice
from crossward.federation.client.site import Site
from crossward.federation.protocol.resources import LocalResources
from crossward.federation.secure_sum.masks import Roster
from crossward.federation.secure_sum.sender import Membership
from crossward.federation.server.coordinator import Coordinator
from crossward.federation.simulation.run import LocalSites, split_by_site
from crossward.metrics.confusion import Estimate
from crossward.models.settings import Schedule
from crossward.tasks.datasets.choice import dataset_for
from crossward.tasks.datasets.synthetic import HOSPITALS, generated_notes

ROWS = [row | {"text": f"Zorvathine. {row['text']}"} for row in generated_notes(45, seed=1)]
KEYS = {name: ec.generate_private_key(ec.SECP384R1()) for name in [*HOSPITALS, "annex"]}
ROSTER = {name: key.public_key() for name, key in KEYS.items()}


class ObservedFederation:
    """Sites whose replies a test can watch, change or withhold."""

    def __init__(self, folder, system, settings, rows=ROWS):
        self.folder, self.system, self.settings, self.replies = folder, system, settings, []
        self.dataset = dataset_for(system)
        notes = self.dataset.read(rows)
        self.parts = split_by_site(notes, self.dataset.sites(notes, "site"))
        self.members = {name: self.site(name) for name in self.parts}
        self.names = sorted(self.members)
        self.intercept = lambda name, step, reply: reply
        self.tamper = lambda request: request

    def site(self, name, resources=None):
        resources = resources or LocalResources(self.settings, self.system)
        membership = Membership(name, Roster(name, KEYS[name], ROSTER))
        return Site(self.folder / name, resources, self.parts[name], [], membership)

    def ask(self, request, **options):
        if request.kind not in ("sum", "sketch"):
            self.step = request
        for name, reply in LocalSites(self.members).ask(self.tamper(request), **options):
            self.replies.append(reply)
            if reply := self.intercept(name, self.step, reply):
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


def test_a_name_in_every_note_is_in_no_sum_and_the_word_embeddings_are_not_sent(undisturbed):
    sent = b"".join(reply.header + " ".join(reply.arrays).encode() for reply in undisturbed.replies)
    assert b"encoder.layer.0" in sent
    assert b"word_embeddings" not in sent
    assert b"orvat" not in (undisturbed.folder / "hub/checkpoint.safetensors").read_bytes().lower()


def test_a_pair_leaves_only_if_three_patients_have_it_in_the_code_systems_words(undisturbed):
    vocabulary = Coder.builtin(undisturbed.system).model.index.vocabulary
    phrases = json.loads((undisturbed.folder / "hub/model/counts.json").read_text())["phrases"]
    assert min(count for _, pairs in phrases.values() for count in pairs.values()) == 3
    assert all(vocabulary.is_official(word) for phrase in phrases for word in phrase.split())


def test_a_simulation_has_no_masks_and_gives_the_same_model(federation, undisturbed):
    for name, notes in federation.parts.items():
        resources = LocalResources(federation.settings, federation.system)
        federation.members[name] = Site(federation.folder / name, resources, notes, [], Membership(name, None))
    federation.run()
    assert federation.checksums() == undisturbed.checksums()


def test_a_sites_folder_is_private(undisturbed):
    assert (undisturbed.folder / "general").stat().st_mode & 0o777 == 0o700


def test_each_message_is_logged_with_its_size_and_hash(undisturbed):
    lines = [json.loads(line) for line in (undisturbed.folder / "general/messages.jsonl").read_text().splitlines()]
    logged = [(line["kind"], line["bytes"], line["sha256"]) for line in lines if line["direction"] == "sent"]
    assert logged == [(reply.kind, reply.size, reply.sha256) for reply in undisturbed.replies[::3]]


@pytest.mark.parametrize(("kind", "stage"), [("train", "sum"), ("fit_scorer", "fit_scorer"), ("finish", "finish")])
def test_a_killed_coordinator_and_restarted_sites_resume_to_the_same_model(federation, undisturbed, kind, stage):
    def die_midway(name, request, reply):
        if (name, request.kind, request.metadata.get("round", 1), reply.kind) == ("heart-centre", kind, 1, stage):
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
        if reply.kind == "fit_scorer" and restarts == [name]:
            federation.members[name] = federation.site(restarts.pop())
        return reply

    federation.intercept = restart
    federation.run()
    assert {"expired", "unprepared"} <= {reply.kind for reply in federation.replies}
    assert federation.checksums() == undisturbed.checksums()


def test_a_site_whose_training_diverges_sends_nothing_and_is_named(federation, monkeypatch):
    def diverge(loop, *arguments):
        loop.learner.load_weights({name: array * np.nan for name, array in loop.learner.weights().items()})

    monkeypatch.setattr("crossward.encoding.training_loop.Loop.run", diverge)
    with pytest.raises(CrosswardError, match="The site general computed an update with NaN"):
        federation.run()
    assert (federation.replies[-1].kind, federation.replies[-1].arrays) == ("refused", {})


def test_a_swapped_mask_key_stops_both_ends(federation):
    def swap(name, request, reply):
        if (name, reply.kind) == ("lung-clinic", "size"):
            reply.metadata["key"] = federation.replies[-2].metadata["key"]
        return reply

    federation.intercept = swap
    with pytest.raises(CrosswardError, match="The site general refused a mask key"):
        federation.run()
    assert "refused a mask key" in str(federation.members["general"].refusal)
    assert not any(reply.arrays for reply in federation.replies)


@pytest.fixture
def four_sites(tmp_path, small_system):
    annex = [row | {"site": "annex"} for row in generated_notes(12, seed=5)]
    return ObservedFederation(tmp_path, small_system, Settings(encoder="none"), [*ROWS, *annex])


def test_a_quorum_begins_without_an_absent_site_which_still_gets_the_model(four_sites):
    four_sites.intercept = lambda name, request, reply: None if (name, request.kind) == ("annex", "hello") else reply
    history = four_sites.run(quorum=3)
    assert {tuple(step["missing"]) for step in history.steps} == {("annex",)}
    assert (history.rows, history.delivered) == (len(ROWS), four_sites.names)
    assert four_sites.members["annex"].finalize().scores["adapted"].value > 0


def test_a_quorum_does_not_drop_a_site_once_it_has_been_summed(four_sites):
    four_sites.intercept = lambda name, request, reply: None if (name, request.kind) == ("annex", "count") else reply
    with pytest.raises(CrosswardError, match="resume from counting"):
        four_sites.run(quorum=3)


def test_a_restarted_site_refuses_a_second_sum_over_other_sites(four_sites):
    four_sites.intercept = lambda name, request, reply: None if request.kind == "prepare" else reply
    with pytest.raises(CrosswardError):
        four_sites.run()
    (four_sites.folder / "hub/checkpoint.safetensors").unlink()
    again = ObservedFederation(four_sites.folder, four_sites.system, four_sites.settings)
    with pytest.raises(CrosswardError, match="general has already been summed with other sites"):
        again.run()
    assert not any(reply.arrays for reply in again.replies)


def test_a_rare_code_is_in_no_request_log_or_file_of_the_coordinator(tmp_path, small_system, caplog):
    caplog.set_level("DEBUG", "crossward")
    rare = {"patient": "w", "site": "general", "text": "Has Wilson's disease.", "codes": "E83.01"}
    federation, requests = ObservedFederation(tmp_path, small_system, Settings(encoder="none"), [*ROWS, rare]), []
    federation.tamper = lambda request: requests.append(request.header) or request
    federation.run()
    public = ("code-system.json", "rules.json")
    stored = [path.read_bytes() for path in (tmp_path / "hub").rglob("*.*") if path.name not in public]
    kept = b"".join([*requests, *stored, caplog.text.encode()])
    assert b"I10" in kept
    assert b"E83" not in kept


def test_the_names_shapes_and_types_of_a_reply_say_nothing_of_a_site(tmp_path, small_system, tiny_encoder):
    """Two sites have too few notes for moments or a style, and one code. The third has no others to validate on."""
    tiny = [
        {"patient": f"{site} {visit}", "site": site, "text": f"Gout at {site}, visit {visit}.", "codes": "M10.9"}
        for site in ("heart-centre", "lung-clinic")
        for visit in range(5)
    ]
    rows = [*(row | {"site": "general"} for row in ROWS), *tiny]
    federation = ObservedFederation(tmp_path, small_system, Settings(encoder=str(tiny_encoder), fine_tune=True), rows)
    federation.run()
    layouts = [
        [(name, array.shape, array.dtype) for name, array in reply.arrays.items()] for reply in federation.replies
    ]
    assert layouts[0::3] == layouts[1::3] == layouts[2::3]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda request: request.arrays.update({"scorer/mean": request.arrays["scorer/mean"] * np.nan}), "NaN"),
        (lambda request: request.arrays.update(extra=np.zeros(1, np.float32)), "do not match"),
        (lambda request: request.metadata["sums"]["terms"]["phrases"].update(sorvatin=[3, {"I10": 3}]), "phrase"),
    ],
)
def test_the_final_model_is_checked_before_a_site_uses_it(tmp_path, small_system, spoil, cause):
    federation = ObservedFederation(tmp_path, small_system, Settings(encoder="none"))
    federation.tamper = lambda request: (request.kind == "finish" and spoil(request)) or request
    federation.run()
    with pytest.raises(CrosswardError, match=f"The coordinator sent .*{cause}"):
        federation.members["general"].finalize()


def test_a_quorum_of_two_is_refused_and_the_run_can_begin_again_with_three(federation):
    federation.intercept = lambda name, request, reply: None if name == "general" else reply
    with pytest.raises(CrosswardError, match="does not accept a sum over so few sites"):
        federation.run(quorum=2)
    assert not list(federation.folder.rglob("checkpoint.safetensors"))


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
    with pytest.raises(CrosswardError, match="The site general") as stopped:
        federation.run()
    assert cause in stopped.value.for_command_line
    assert cause in site.refusal.for_command_line
    assert [reply.kind for reply in federation.replies] == ["mismatch"]


def test_a_site_refuses_to_be_asked_about_a_name(federation):
    def plant(request):
        if request.kind == "prepare":
            request.metadata["sums"]["terms"]["phrases"]["sorvatin"] = [3, {"I10": 3}]
        return request

    federation.tamper = plant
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
    membership = Membership("general", None)
    assert Site(folder, resources, notes, [], membership).finished
    for changed in ((notes[1:], [], membership), (notes, [], replace(membership, federation="another"))):
        with pytest.raises(CrosswardError, match="other data, sites or settings"):
            Site(folder, resources, *changed)
