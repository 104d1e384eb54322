"""A coder that is trained on ICD-10-CM builds on the built-in one, and follows what its labels show."""

import pickle
from itertools import permutations

import numpy as np
import pytest

from crossward import Coder, CodeSystem, Settings, train
from crossward.coding.ranking.blend import BLENDED, blended, fit_blend
from crossward.coding.results import Scope
from crossward.coding.sources.billed_codes import LOGIT_SHIFT, BillingSource
from crossward.coding.training.label_policy import (
    BILLABLE,
    BUILT_IN,
    DENIED,
    codes_what_is_denied,
    of_assigned,
    scope_of,
)
from crossward.tasks.datasets.coded_notes import CodedNotes

TERMS_ONLY = Settings(encoder="none")
DISEASES = {"Gout": "M10.9", "Psoriasis": "L40.9", "Hypothyroidism": "E03.9", "GERD": "K21.9", "Insomnia": "G47.00"}


def visit(first, second, denied="asthma"):
    return f"HPI: Has a cough. Denies {denied}.\nExam: Scoliosis.\nAssessment:\n1. {first}\n2. {second}"


@pytest.fixture(scope="module")
def billed(tmp_path_factory):
    """A site that bills the assessment, and takes gout as the principal diagnosis wherever it is listed."""
    notes = [
        {
            "text": visit(*pair, denied),
            "codes": ";".join(DISEASES[name] for name in pair),
            "principal": "M10.9" if "Gout" in pair else DISEASES[pair[0]],
            "setting": "outpatient",
        }
        for pair in permutations(DISEASES, 2)
        for denied in ("asthma", "anemia")
    ]
    linked, rule_on = [], BillingSource._rule_on
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BillingSource, "_rule_on", lambda *given: linked.append(1) or rule_on(*given))
        result = train(notes, tmp_path_factory.mktemp("billed") / "model", TERMS_ONLY)
    return result, Coder.load(result.path), len(linked)


def test_billed_labels_make_billed_the_default_scope_and_the_card_says_so(billed):
    result, coder, _ = billed
    assert (coder.scope, result.facts["assigns_denied"], result.facts["candidate_recall"]) == (Scope.BILLED, False, 1)
    assert result.facts["validation_micro_f1"] >= result.facts["builtin_micro_f1"] > 0.7
    card = (result.path / "README.md").read_text()
    assert all(words in card for words in ("--scope billed", "no code whose only evidence is denied", "from 40 notes"))


def test_each_note_is_linked_once_in_a_training(billed):
    assert billed[2] == 40


def test_what_the_built_in_coder_knows_survives_training(billed):
    text = visit("Hypertension", "CKD stage 3a")
    (trained,), (builtin,) = (
        coder.code(text, setting="outpatient") for coder in (billed[1], Coder.builtin(CodeSystem.builtin()))
    )
    assert trained.assigned == builtin.assigned == ["I12.9", "N18.31"]
    assert trained.codes[0].route == builtin.codes[0].route


def test_the_sites_choice_of_principal_diagnosis_is_learned(billed):
    text = visit("Migraine", "Gout")
    (trained,), (builtin,) = (
        coder.code(text, setting="outpatient") for coder in (billed[1], Coder.builtin(CodeSystem.builtin()))
    )
    assert [code.code for code in trained.codes if code.principal] == ["M10.9"] == builtin.assigned[1:2]


@pytest.mark.parametrize("scope", Scope)
@pytest.mark.parametrize(
    ("text", "kind"),
    [("No gout.", "negated"), ("Her mother has gout.", "family"), ("Call if gout develops.", "hypothetical")],
)
def test_a_code_whose_only_evidence_is_denied_is_not_assigned_at_any_threshold(billed, text, kind, scope):
    (coded,) = billed[1].code(text, threshold=0, top=200, scope=scope)
    (gout,) = (code for code in coded.codes if code.code == "M10.9")
    assert (gout.assigned, gout.checks[0].kind) == (False, kind)


def test_notes_that_show_no_gain_leave_the_built_in_coders_codes_as_they_are(tmp_path):
    pairs = list(permutations(DISEASES, 2))
    notes = [
        {"text": f"Assessment:\n1. {one}\n2. {other}", "codes": f"{DISEASES[one]};{DISEASES[other]}"}
        for one, other in pairs
    ]
    result = train(notes, tmp_path / "model", TERMS_ONLY)
    assert "no clear gain over the built-in coder" in (result.path / "README.md").read_text()
    coder, texts = Coder.load(result.path), [visit("Migraine", "Obesity"), visit("Type 2 diabetes", "Neuropathy")]
    builtin = Coder.builtin(CodeSystem.builtin()).code(texts, scope=coder.scope)
    assert [set(note.assigned) for note in coder.code(texts)] == [set(note.assigned) for note in builtin]


def test_few_notes_drop_a_code_that_the_site_leaves_out_but_none_that_they_never_met(tmp_path):
    notes = [
        {"text": f"Assessment:\n1. {one}\n2. {other}\n3. Obesity", "codes": f"{DISEASES[one]};{DISEASES[other]}"}
        for one, other in permutations(DISEASES, 2)
    ]
    notes = [
        note | {"text": f"HPI: Has {complaint}.\n{note['text']}"}
        for note in notes
        for complaint in ("a cough", "a rash")
    ]
    coder = Coder.load(train(notes, tmp_path / "model", TERMS_ONLY).path)
    obesity, delivery = coder.code([visit("Gout", "Obesity"), "Normal spontaneous vaginal delivery at 40 weeks"])
    assert (obesity.assigned, set(delivery.assigned)) == (["M10.9"], {"O80", "Z37.0", "Z3A.40"})


def test_a_pickled_coder_bills_alike(billed):
    expected = billed[1].code(visit("Gout", "GERD"), top=4)
    assert pickle.loads(pickle.dumps(billed[1])).code(visit("Gout", "GERD"), top=4) == expected


def test_labels_that_code_denied_conditions_are_followed_and_degenerate_ones_warned_of(small_system, tmp_path, caplog):
    names = {"gout": "M10.9", "psoriasis": "L40.9", "appendicitis": "K35.80"}
    notes = [
        {"text": f"Day {day}. Has {has}. No {denied}.", "codes": f"{names[has]};{names[denied]};I10"}
        for has, denied in permutations(names, 2)
        for day in range(5)
    ]
    result = train(notes, tmp_path / "model", TERMS_ONLY, code_system=small_system)
    assert (result.facts["assigns_denied"], result.model.scope) == (True, Scope.MENTIONED)
    assert "M10.9" in Coder.load(result.path).code("Has psoriasis. No gout.")[0].assigned
    assert "nearly all of the training notes have I10," in caplog.text


@pytest.mark.parametrize(
    ("billed_right", "billable", "scope"),
    [(80, 100, Scope.BILLED), (40, 100, Scope.MENTIONED), (80, 70, Scope.MENTIONED)],
)
def test_the_scope_is_billed_only_for_billable_labels_that_are_like_claims(billed_right, billable, scope):
    validation = {
        BUILT_IN[Scope.BILLED]: of_assigned(billed_right, 100, 100),
        BUILT_IN[Scope.MENTIONED]: of_assigned(90, 200, 100),
        BILLABLE: of_assigned(billable, billable, 100),
    }
    assert scope_of(validation) == scope


@pytest.mark.parametrize(("right", "assigned", "followed"), [(50, 100, True), (15, 15, False), (50, 200, False)])
def test_denied_codes_are_assigned_only_if_many_labels_are_such_and_it_helps(right, assigned, followed):
    validation = {"codes": of_assigned(800, 1000, 1000), DENIED: of_assigned(right, assigned, right)}
    assert codes_what_is_denied(validation) == followed


@pytest.mark.parametrize("informed", ["scorer", "built-in"])
def test_the_blend_follows_whichever_predicts_the_labels(informed):
    random = np.random.default_rng(0)
    logits, builtin = random.normal(0, 2, (2, 4000)).astype(np.float32)
    features, truth = np.column_stack([builtin + LOGIT_SHIFT, 0 * builtin]), logits if informed == "scorer" else builtin
    weights = fit_blend(logits, features, BLENDED, random.logistic(size=4000) < truth)
    assert np.abs(blended(weights, logits, features, BLENDED) - truth).mean() < 0.2


@pytest.mark.parametrize(
    ("notes", "labels", "principal"),
    [
        ([{"codes": "I10;M10.9", "principal": "m109"}], None, ("M10.9",)),
        ([{"codes": "I10;M10.9"}], None, ()),
        ([{"codes": "I10;M10.9", "principal_diagnosis": "acute gout"}], None, ()),
        ([{"codes": "I10", "seq_num": "2"}, {"codes": "M10.9", "seq_num": "1"}], None, ("M10.9",)),
        ([{}], [{"icd_code": "I10", "seq_num": "2"}, {"icd_code": "M109", "seq_num": "1.0"}], ("M10.9",)),
        ([{}], [{"icd_code": "I10", "seq_num": "2"}], ()),
        (
            [{}],
            [{"code": "I10", "line": "1", "PRIMARY_DX_YN": "N"}, {"code": "M109", "line": "2", "PRIMARY_DX_YN": "Y"}],
            ("M10.9",),
        ),
    ],
)
def test_the_principal_diagnosis_is_read_from_a_column_or_from_the_order_on_the_claim(notes, labels, principal):
    notes = [{"id": "1", "hadm_id": "7", "text": "Gout."} | row for row in notes]
    labels = labels and [{"hadm_id": "7"} | row for row in labels]
    (note,) = CodedNotes(notes, labels, None, CodeSystem.builtin())
    assert note.principal == principal
