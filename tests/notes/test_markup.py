"""RTF, HTML, DOCX and PDF: each case has the codes that a person reading the page would give."""

import io
import zipfile
import zlib
from html import escape

import docx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossward import CrosswardError
from crossward.assertion.mentions.reader import MentionReader
from crossward.notes.documents.content import from_text

HTML = {
    "No fever<br>Pneumonia<BR/>Gout": "J18 M10",
    "<p>No evidence of\n   <b>pneumonia</b>.</p><p>Gout</p>": "M10",
    "<div>Hypo<span>thyroid</span>ism</div>": "E03",
    "<dl><dt>Chest</dt><dd>No pneumonia</dd><dt>Gout</dt><dd>stable</dd></dl>": "M10",
    "<dl><dt>Family history<dd>Colon cancer<dt>Problems<dd>Gout</dl>": "M10 Z80",
    "<h2>Family history</h2><p>Colon cancer</p><h2>Today's problems</h2><p>Gout</p>": "M10 Z80",
    "<p>Denies:</p><ul><li>asthma<li>pneumonia</ul><p>Gout</p>": "M10",
    "<h3>No pneumonia</h3><ul><li>Gout</ul>": "M10",
    "<ol><li><p>No pneumonia</p></li><li>gout</li></ol>": "M10",
    "<table><tr><td>No fever</td><td>Pneumonia</td></tr></table>": "J18",
    "<table><tr><th>Relative<th>Condition<tr><td>Mother<td>Colon cancer</table><p>Gout</p>": "M10 Z80",
    "<table><tr><td>Mother<td>62<td>Colon cancer</table><p>Gout</p>": "M10 Z80",
    "<table><tr><td>Asthma<td>No<td>Gout<td>Yes</table>": "M10",
    "<table><tr><th><th>Yes<th>No<tr><td>Asthma<td><td>X<tr><td>Gout<td>X<td></table>": "M10",
    "<table><tr><td>Family history<td><p>Colon cancer<p>Asthma<tr><td>Assessment<td>Gout</table>": "M10 Z80 Z82",
    "<html><head><title>Asthma clinic</title><style>.mi{}</style></head><!-- diabetes --><p>Gout</p></html>": "M10",
    '<p><del>Asthma.</del> <span style="display:none">Pneumonia.</span> <a href="/lupus">Gout</a></p>': "M10",
    "<pre>No pneumonia\nGout</pre>": "M10",
    '<div style="white-space: pre-wrap"><span>No pneumonia\nGout</span></div>': "M10",
    "No pneumonia\nGout\n<b>Asthma</b>": "J45 M10",
    "<p>Troponin <normal. Gout. BP >120.</p>": "M10",
    "&lt;p&gt;No fever&lt;/p&gt;&lt;p&gt;Gout&lt;/p&gt;": "M10",
    "<html><body><p>Gout</p></body></html><html><body><p>Asthma</p></body></html>": "J45 M10",
    "<p class=MsoNormal>No fever<o:p></o:p></p><p class=MsoNormal>Gout<o:p>&nbsp;</o:p></p>": "M10",
    "<font size=2>Well<br>" * 400 + "Gout": "M10",
}
RTF = {
    r"No fever\line Pneumonia\par": "J18",
    "Hypo\r\nthyroidism\\\nNo gout": "E03",
    r"M\'e9ni\'e8re's disease\par Sj\u246?gren syndrome": "H81 M35",
    r"{\info{\title Asthma}}{\*\generator Lupus;}{\header Diabetes clinic\par}Gout": "M10",
    r"{\deleted Asthma. }{\v Lupus. }\strike Pneumonia. \strike0 Gout": "M10",
    r"{\deleted No }{\revised gout}": "M10",
    r'{\field{\*\fldinst{HYPERLINK "http://example.org/asthma"}}{\fldrslt{\ul Gout}}}': "M10",
    r"\trowd\cellx1\cellx2\intbl No fever\cell Pneumonia\cell\row"
    r"\trowd\intbl Asthma\cell No\cell\row\pard Gout": "J18 M10",
    r"Denies:\par{\pntext\'b7\tab}asthma\par{\pntext\'b7\tab}pneumonia\par\par Gout": "M10",
    r"{\pict\pngblip 89504e47}{\shp{\*\shpinst{\sp{\sn a}{\sv 1}}{\shptxt Gout\par}}{\shprslt Gout}}": "M10",
    r"Gout}{\rtf1 Asthma": "J45 M10",
}


def rtf(body):
    return r"{\rtf1\ansi\ansicpg1252\deff0{\fonttbl{\f0\fswiss\fcharset0 Arial;}}\pard\f0\fs20 " + body + "}"


@pytest.mark.parametrize(("page", "expected"), HTML.items(), ids=lambda value: value[:60])
def test_html_is_coded_as_it_is_shown(page, expected, notes_in, categories):
    (note,) = notes_in("note.txt", page)
    assert categories(note) == expected


@pytest.mark.parametrize(("body", "expected"), RTF.items())
def test_rtf_is_coded_as_it_is_shown(body, expected, notes_in, categories):
    (note,) = notes_in("note.rtf", rtf(body))
    assert categories(note) == expected


@pytest.mark.parametrize(
    ("name", "content", "text"),
    [
        ("a.html", '<meta charset="ISO-8859-1"><p>Ménière’s</p>'.encode("cp1252"), "Ménière’s"),
        ("a.htm", "\ufeff<p>Ménière</p>", "Ménière"),
        ("a.rtf", rtf("Ménière").encode("cp1252"), "Ménière"),
        ("a.rtf", rtf(r"{\pict\bin3 }{}}Gout \u-10179?\u-8704?"), "Gout 😀"),
        ("a.rtf", r"{\rtf1\ansi\ansicpg1251 \'e0\'f1\'f2\'ec\'e0}", "астма"),
        ("a.txt", rtf(r"a\par b") + "ocf_blob\0", "a\nb"),
        ("a.txt", rtf(r"a\par b").replace("\\", "\\\\"), "a\nb"),
    ],
)
def test_markup_is_decoded_as_it_declares(name, content, text, notes_in):
    assert [note.text for note in notes_in(name, content)] == [text]


LINES = st.lists(st.from_regex(r"[a-zé<>&{}\\;]+( [a-z0-9;]+){0,3}", fullmatch=True), min_size=1, max_size=6)


@given(LINES)
def test_lines_written_as_html_or_rtf_are_read_back(lines):
    assert from_text("".join(f"<p>{escape(line)}</p>" for line in lines), "a").text.split("\n") == lines
    escaped = [line.replace("\\", "\\\\").replace("{", "\\{").replace("}", "\\}") for line in lines]
    assert from_text(rtf("\\par ".join(escaped).replace("é", "\\'e9")), "a").text.split("\n") == lines


RTF_PARTS = [*"{}a\\", *map("\\{}".format, ["par", "cell", "row", "intbl", "uc", "u-1", "u99999999", "'e9", "'z", "*"])]
RTF_PARTS += [r"\v", r"\bin9", r"\pict", r"\ansicpg0", r"\f0"]
HTML_PARTS = ["<p>", "</p>", "<td>", "<tr>", "</table>", "<table>", "<li>", "<h1>", "<!--", "<", "&#0;", "\x01", "a"]


@given(st.lists(st.sampled_from(RTF_PARTS)), st.lists(st.sampled_from(HTML_PARTS)))
def test_any_markup_gives_text_or_a_message(rtf_parts, html_parts):
    assert from_text("<p>Gout</p>" + "".join(html_parts), "a").text.startswith("Gout")
    try:
        result = from_text(rtf(r"Gout\par " + " ".join(rtf_parts)), "a").text
    except CrosswardError as error:
        result = str(error)
    assert result.startswith(("Gout", "a is"))


@pytest.mark.parametrize("offsets", [{}, {"start": 17, "end": 21}])
def test_a_mention_in_markup_is_found_in_the_extracted_text(offsets):
    (mention,) = MentionReader([{"text": "<p>No pain</p><p>Gout</p>", "disease": "Gout"} | offsets])
    assert (mention.text, mention.start, mention.end) == ("No pain\nGout", 8, 12)


def test_a_word_document_keeps_its_headings_lists_and_tables_in_order(notes_in):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Asthma clinic"
    document.add_heading("Family history")
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, ["Mother", "Colon cancer"], strict=True):
        cell.text = text
    document.add_heading("Today", 2)
    document.add_paragraph("No pneumonia", "List Bullet")
    document.add_paragraph("Gout\nHypo").add_run("thyroidism").bold = True
    document.save(stream := io.BytesIO())
    (note,) = notes_in("a.docx", stream.getvalue())
    assert note.text == "Family history:\nMother\tColon cancer\n\nToday:\n• No pneumonia\nGout\nHypothyroidism"


def zipped(part, content):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(part, content)
    return stream.getvalue()


def word_file(body, prolog=""):
    namespace = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    return zipped("word/document.xml", f"{prolog}<w:document {namespace}><w:body>{body}</w:body></w:document>")


@pytest.mark.parametrize(
    "runs",
    [
        "<w:del><w:r><w:delText>No </w:delText></w:r></w:del><w:ins><w:r><w:t>Gout</w:t></w:r></w:ins>",
        "<w:r><w:rPr><w:vanish/></w:rPr><w:t>No</w:t></w:r>"
        "<w:r><w:rPr><w:strike w:val='0'/></w:rPr><w:t>Gout</w:t></w:r>",
        "<w:sdt><w:sdtPr><w:alias w:val='Asthma'/></w:sdtPr>"
        "<w:sdtContent><w:r><w:t>Gout</w:t></w:r></w:sdtContent></w:sdt>",
        "<w:r><w:instrText>MERGEFIELD asthma</w:instrText></w:r><w:hyperlink><w:r><w:t>Gout</w:t></w:r></w:hyperlink>",
    ],
)
def test_a_word_document_reads_as_with_its_changes_accepted(runs, notes_in):
    assert [note.text for note in notes_in("a.docx", word_file(f"<w:p>{runs}</w:p>"))] == ["Gout"]


SCAN = b"q 612 0 0 792 0 0 cm /Im Do Q "


def written(*lines):
    return b"BT /F1 11 Tf 14 TL 72 720 Td " + b" T* ".join(b"(%s) Tj" % line for line in lines) + b" ET"


def pdf(*pages):
    image = b"<</Subtype/Image/Width 1/Height 1/ColorSpace/DeviceGray/BitsPerComponent 8/Length 1>>stream\n0\nendstream"
    kids = b" ".join(b"%d 0 R" % (5 + 2 * number) for number in range(len(pages)))
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b"<</Type/Pages/Kids[%s]/Count %d>>" % (kids, len(pages))]
    objects += [b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>", image]
    for packed in map(zlib.compress, pages):
        resources = b"/Resources<</Font<</F1 3 0 R>>/XObject<</Im 4 0 R>>>>/MediaBox[0 0 612 792]"
        objects.append(b"<</Type/Page/Parent 2 0 R%s/Contents %d 0 R>>" % (resources, len(objects) + 2))
        objects.append(b"<</Filter/FlateDecode/Length %d>>stream\n%s\nendstream" % (len(packed), packed))
    data, table = b"%PDF-1.4\n", b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    return data + table + b"trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF" % (len(objects) + 1, len(data))


def test_a_denial_runs_over_a_page_break_and_a_gap_ends_a_paragraph(notes_in, categories):
    pages = written(b"Family history: colon cancer", b"", b"Gout", b"There is no evidence of"), written(b"pneumonia.")
    assert categories(*notes_in("a.pdf", pdf(*pages))) == "M10 Z80"


def test_a_pdfs_large_lines_are_headings_and_its_wide_gaps_divide_cells(notes_in):
    placed = [(16, 72, 700, b"Today"), (11, 72, 680, b"No fever"), (11, 300, 680, b"Gout"), (11, 72, 666, b"Asthma")]
    page = b" ".join(b"BT /F1 %d Tf %d %d Td (%s) Tj ET" % piece for piece in [*placed, (11, 300, 666, b"No")])
    assert [note.text for note in notes_in("a.pdf", pdf(page))] == ["Today:\nNo fever\nGout\nAsthma: No"]


def test_a_scan_that_has_been_through_ocr_is_read(notes_in):
    assert [note.text for note in notes_in("a.pdf", pdf(SCAN + b"3 Tr " + written(b"Gout")))] == ["Gout"]


def test_a_scanned_page_among_others_is_reported(notes_in, caplog):
    assert [note.text for note in notes_in("a.pdf", pdf(written(b"Gout"), SCAN))] == ["Gout"]
    assert "1 scanned page, starting with page 2" in caplog.text


ENTITY = '<!DOCTYPE a [<!ENTITY a SYSTEM "secret.txt">]>'
FAR_ODS_CELL = '<table:table-row table:number-rows-repeated="9999999"><table:table-cell office:value="1"/>'
REFUSED = {
    "scan.pdf": (lambda: pdf(SCAN), "scan.pdf is a PDF without a text layer"),
    "fax.pdf": (lambda: pdf(SCAN + written(b"FAX page 1 of 1")), "without a text layer"),
    "cut.pdf": (lambda: pdf(written(b"Zorvath"))[:200], "cut short"),
    "bomb.pdf": (lambda: pdf(b" " * 11_000_000), "limit of 10 MB"),
    "bomb.docx": (lambda: word_file(" " * 51_000_000), "over the limit"),
    "entity.docx": (lambda: word_file("<w:p><w:r><w:t>&a;</w:t></w:r></w:p>", ENTITY), "entities"),
    "entity.xml": (lambda: ENTITY + "<ClinicalDocument>&a;</ClinicalDocument>", "entities"),
    "old.docx": (lambda: b"\xd0\xcf\x11\xe0Zorvath", "not DOCX"),
    "deep.xml": (lambda: "<a>" * 3000 + "</a>" * 3000, "limit of 2,000 levels"),
    "deep.html": (lambda: "<div>" * 3000 + "Zorvath", "limit of 2,000 levels"),
    "tables.html": (lambda: "<table><tr><td>" * 200, "limit of 100 levels"),
    "far.ods": (lambda: zipped("content.xml", FAR_ODS_CELL), "limit of 2,000,000 cells"),
    "deep.rtf": (lambda: rtf("{" * 200 + "}" * 200), "limit of 100 levels"),
    "deep.json": (lambda: "[" * 100_000, "limit of 100 levels"),
    "wide.html": (lambda: "<br>" * 1_000_001, "limit of 1,000,000 elements"),
    "other.xml": (lambda: "<notes><note>Zorvath</note></notes>", "not a C-CDA"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_that_is_unreadable_or_over_a_limit_is_refused_by_name(name, notes_in):
    content, cause = REFUSED[name]
    with pytest.raises(CrosswardError, match=cause) as refusal:
        notes_in(name, content())
    assert name in str(refusal.value)
    assert "Zorvath" not in str(refusal.value)
