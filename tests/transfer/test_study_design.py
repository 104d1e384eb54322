import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crossward import CrosswardError, Layout
from crossward.tasks.datasets.labelled_mentions import MentionDataset
from crossward.transfer.study.cohorts import cohorts_of, relation
from crossward.transfer.study.design import StudyDesign
from crossward.transfer.study.grouping import read_cases


def mentions(**sizes):
    return [
        {"text": f"Gout in {group} {number}.", "disease": "Gout", "label": "Yes", "ward": group}
        for group, size in sizes.items()
        for number in range(size)
    ]


def design_of(rows, groups=(), seed=0, per_group=None):
    return StudyDesign.of(read_cases(MentionDataset(), rows, Layout(), "ward", groups), seed, per_group)


def sizes(design, cohort, split):
    return [len(rows) for rows in design.rows_by_group(cohort, split).values()]


def test_the_papers_group_sizes_give_its_table_1():
    design = design_of(mentions(a=1120, b=902, c=933))
    table = {
        "a": ([783], [337]),
        "b": ([631], [271]),
        "c": ([653], [280]),
        "a+b": ([392, 316], [168, 136]),
        "a+c": ([392, 326], [168, 140]),
        "b+c": ([316, 326], [136, 140]),
        "a+b+c": ([261, 210, 217], [112, 90, 93]),
    }
    assert design.cohorts == list(table)
    for cohort, (train, test) in table.items():
        assert sizes(design, cohort, "train") == pytest.approx(train, abs=1)
        assert sizes(design, cohort, "test") == pytest.approx(test, abs=1)


@settings(max_examples=25)
@given(st.integers(0, 1000), st.sets(st.sampled_from(["patient", "note_id"])), st.sampled_from([150, 10_000]))
def test_no_patient_note_or_sentence_is_both_trained_and_tested_on_in_any_group(seed, columns, sentences):
    draw, rows = random.Random(seed), []
    for _ in range(150):
        note = draw.randrange(120)
        known = {"patient": f"p{note // 2}", "note_id": f"n{note}"}
        row = {"text": f"Gout {draw.randrange(sentences)}.", "disease": "Gout", "label": "Yes"}
        rows.append(row | {"ward": draw.choice("ab")} | {name: known[name] for name in columns})
    design = design_of(rows, seed=seed)
    train, test = (
        {
            key
            for group in "ab"
            for row in design.cohort_rows(group, split)
            for key in (design.cases[row].text, *design.cases[row].keys)
        }
        for split in ("train", "test")
    )
    assert not train & test
    assert sum(len(design.group_rows(group)) for group in "ab") + design.left_out.total() == len(rows)


def test_a_stock_sentence_that_every_patient_has_is_dropped_from_the_test_sets():
    rows = [row | {"patient": row["text"]} for row in mentions(a=20, b=20)]
    rows += [row | {"text": f"No gout.{' ' * place}", "label": "No"} for place, row in enumerate(rows)]
    design = design_of(rows)
    assert design.left_out == {"in a test set, with a sentence that is trained on": 12}
    assert sizes(design, "a", "train") + sizes(design, "a", "test") == [28, 6]


def test_another_seed_gives_another_split():
    rows = mentions(a=20, b=20)
    assert design_of(rows).rows == design_of(rows).rows
    assert set(design_of(rows).cohort_rows("a", "test")) != set(design_of(rows, seed=1).cohort_rows("a", "test"))


def test_groups_are_picked_in_any_case_and_capped():
    design = design_of(mentions(a=100, b=20, c=20), ["B, a"], per_group=50)
    assert design.cohorts == ["b", "a", "b+a"]
    assert sizes(design, "a", "train") + sizes(design, "a", "test") == [35, 15]
    assert design.left_out == {"not in --groups": 20, "beyond --per-group": 50}


def test_small_and_unnamed_groups_are_left_out_and_counted():
    design = design_of(mentions(a=10, b=10, c=3, **{"": 2}))
    assert (design.groups, design.left_out) == (["a", "b"], {"in a group of under 10": 3, "no value in ward": 2})


def test_a_group_with_a_plus_or_a_comma_in_its_name_stays_one_group():
    design = design_of(mentions(**{"ER+": 10, "ear, nose": 10, "eye": 10}), ["ER+", "ear, nose"])
    assert [relation(design.cohorts[0], each) for each in design.cohorts] == ["native", "external", "partial"]


def test_five_groups_get_the_smaller_design():
    assert len(cohorts_of("abcd")) == 15
    assert cohorts_of("abcde") == [*"abcde", "a+b+c+d", "a+b+c+e", "a+b+d+e", "a+c+d+e", "b+c+d+e", "a+b+c+d+e"]


@pytest.mark.parametrize(
    ("rows", "groups", "cause"),
    [
        (mentions(a=10, b=10), ["a", "z"], "the ward z has 0 mentions.\n.* are: a, b"),
        (mentions(a=10, b=3), [], "2 to 20 groups, and ward gives 1"),
        (mentions(**{f"g{number}": 10 for number in range(21)}), [], "ward gives 21"),
        ([row | {"patient": row["ward"]} for row in mentions(a=10, b=10)], [], "a cannot be split"),
    ],
)
def test_groups_that_make_no_study_are_refused(rows, groups, cause):
    with pytest.raises(CrosswardError, match=cause):
        design_of(rows, groups)


@pytest.mark.parametrize(
    ("column", "rows_a_note", "named"), [("id", 1, []), ("id", 2, ["note"]), ("note_id", 1, ["note"])]
)
def test_an_id_that_only_numbers_the_rows_is_not_said_to_keep_notes_apart(column, rows_a_note, named):
    rows = [row | {column: f"n{place // rows_a_note}"} for place, row in enumerate(mentions(a=10, b=10))]
    assert read_cases(MentionDataset(), rows, Layout(), "ward", ()).key_names == named


def test_a_cap_that_leaves_one_patient_is_named_as_the_cause():
    rows = [row | {"patient": f"p{place // 10}"} for place, row in enumerate(mentions(a=100, b=100))]
    with pytest.raises(CrosswardError, match="raise `per_group`"):
        design_of(rows, per_group=10)
