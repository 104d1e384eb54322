import json
import re

import numpy as np
import pandas as pd
import pytest

from crossward import CrosswardError, Layout
from crossward.transfer.maps import map_texts, project

NOTES = pd.DataFrame(
    {"text": f"Zyxwell is {age}. {sentence}", "ward": ward, "age": age, "bed": f"bed {age}"}
    for ward, sentence in (("heart", "Known atrial fibrillation."), ("<b>lung</script>", "Treated for asthma."))
    for age in range(30, 54)
)


@pytest.fixture
def drawn(run, tiny_encoder, tmp_path):
    """The page before Plotly's script, and its plots."""

    def drawn(*options):
        NOTES.to_csv(tmp_path / "notes.csv")
        result = run("map", tmp_path / "notes.csv", "--encoder", tiny_encoder, "--out", tmp_path / "map.html", *options)
        page, _ = (tmp_path / "map.html").read_text("utf-8").split("* plotly.js v")
        assert result.status == 0
        return page, [json.loads(each) for each in re.findall(r'<script type="application/json">(.*?)</script>', page)]

    return drawn


def legend(plot):
    return [trace["name"] for trace in plot["data"] if trace["showlegend"]]


def test_the_pca_is_the_backgrounds_and_the_tsne_keeps_clusters_apart():
    random = np.random.default_rng(0)
    background = np.float32([[3, 0, 0], [-3, 0, 0], [0, 1, 0], [0, -1, 0]])
    points = np.float32(random.normal(size=(20, 3)) + np.repeat([[0, 0, 0], [0, 0, 50]], 10, axis=0))
    tsne, pca, explained = project(points, background, 5, 0)
    assert np.abs(pca) == pytest.approx(np.abs(points[:, :2]), abs=1e-5)
    assert explained == pytest.approx([0.9, 0.1])
    apart = np.linalg.norm(tsne[:, None] - tsne, axis=2) + 1e9 * np.eye(20)
    assert (apart.argmin(1) // 10 == np.arange(20) // 10).all()


def test_several_tables_share_a_map_that_is_coloured_by_table(drawn, tmp_path):
    other = NOTES.head(5).assign(text=lambda notes: notes["text"] + " Seen again.").rename(columns={"ward": "Ward"})
    other.to_csv(tmp_path / "other.csv")
    _, (tables, wards) = drawn(tmp_path / "other.csv", "--color", "ward")
    assert legend(tables) == ["notes.csv (48)", "other.csv (5)"]
    assert legend(wards)[0] == "heart (29)"


def test_a_page_has_a_plot_for_each_column_and_quotes_no_note(drawn):
    page, (wards, ages, beds) = drawn("--color", "ward", "--color", "age", "--color", "bed")
    assert legend(wards) == ["&lt;b&gt;lung&lt;/script&gt; (24)", "heart (24)"]
    assert legend(ages) == [f"{age} to {age + 3} (8)" for age in range(30, 54, 4)]
    assert legend(beds)[:1] == ["10 others… (20)"]
    assert sum(wards["data"][2]["y"]) == pytest.approx(24, abs=0.01)
    assert "perplexity of 15" in page
    assert "zyxwell" not in page.lower()
    assert not re.search(r'(src|href)="(?!data:)', page)


def test_a_page_that_quotes_notes_says_so(drawn):
    page, (plot,) = drawn("--quote", "--sample", 5)
    assert ["Zyxwell is" in each for each in plot["data"][0]["hovertext"]] == [True] * 5
    assert "This page quotes notes" in page
    assert "5 of 48 distinct notes, drawn at random" in page


def test_a_sentence_is_one_point_under_every_value_that_it_has(tiny_encoder):
    background = ["Slept well. Walks with a frame.", "Lives with a partner. Denies gout."]
    (drawn,) = map_texts(NOTES[::12], "ward", units="sentence", background=background, encoder=str(tiny_encoder))
    heart = {drawn.texts[point]: drawn.tokens[point] for point in drawn.colours["ward"]["heart"]}
    assert heart == {"Zyxwell is 30.": 11, "Zyxwell is 42.": 11, "Known atrial fibrillation.": 4}
    assert (len(drawn.texts), len(drawn.colours["ward"]["<b>lung</script>"]), drawn.background) == (4, 3, 4)


def test_the_notes_own_workbook_as_background_is_read_from_their_sheet_without_where(tiny_encoder, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "notes.xlsx") as book:
        NOTES[:4].to_excel(book, sheet_name="old")
        NOTES[::4].to_excel(book, sheet_name="new")
    layout = Layout(sheet="new", where={"ward": "heart"})
    (drawn,) = map_texts(path, background=path, encoder=str(tiny_encoder), layout=layout)
    assert (len(drawn.texts), drawn.background) == (6, 12)


@pytest.mark.parametrize(
    ("notes", "options", "cause"),
    [
        (NOTES, {"colour": ["text"]}, "names the text itself"),
        (NOTES, {"colour": ["site"]}, "no column called site"),
        (NOTES, {"sample": 20_001}, "from 3 to 20,000"),
        (NOTES[:2], {}, "need 3 different notes"),
    ],
)
def test_what_makes_no_map_is_refused_before_an_encoder_loads(notes, options, cause):
    with pytest.raises(CrosswardError, match=cause):
        map_texts(notes, **options)
