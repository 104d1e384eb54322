"""HL7 v2, C-CDA, FHIR Bundles and brat files."""

import json
from base64 import b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossward import CrosswardError
from crossward.assertion.mentions.reader import MentionReader
from crossward.notes.documents.hl7v2 import hl7_documents

RTF = r"{\rtf1 No fever\par Gout}"
HEADER = {"encounter": "v9", "note_type": "Discharge summary", "patient_class": "inpatient", "sex": "female"}
HEADER |= {"id": "d1", "patient": "p1", "date": "2026-06-03", "birth_date": "1960-01-02"}


def base64(text):
    return b64encode(text.encode()).decode()


def segment(name, fields):
    return "|".join([name, *(fields.get(number, "") for number in range(1, max(fields) + 1))])


def message(kind, *segments, patient="p1"):
    pid = f"PID|1||999-99-9999^^^USA^SS~{patient}^^^SITE^MR||WILSON^JO||19600102|F|||1 Main St^^Lansing^MI"
    return "\r".join([f"MSH|^~\\&|A|B|C|D|202607011200||{kind}|1|P|2.5", pid, *segments]) + "\r"


def obx(value, kind="TX", name="N^Note", status="F"):
    return f"OBX|1|{kind}|{name}||{value}||||||{status}"


def mdm(*body, event="T02", id="d1", parent="", **patient):
    visit = segment("PV1", {2: "I", 19: "v9"})
    txa = segment("TXA", {2: "DS", 4: "202606031200-0500", 12: id, 13: parent, 17: "AU"})
    return message(f"MDM^{event}", visit, txa, *body, **patient)


def obr(id, status="F"):
    return segment("OBR", {3: id, 4: "CXR^Chest film", 25: status})


def test_an_mdm_message_gives_its_header(notes_in):
    (note,) = notes_in("a.hl7", mdm(obx("Gout")))
    assert note.fields == HEADER


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ([obx("No pneumonia~Gout")], "M10"),
        ([obx(r"No pneumonia\X0D\\X0A\Gout \T\ asthma\.sp2\\H\Hypothyroidism\N\ ", "FT")], "E03 J45 M10"),
        ([obx(r"WBC 5 x 10^9, H&P c\w gout")], "M10"),
        ([obx("No pneumonia\nGout")], "M10"),
        (["OBX|1|TX|N||Hypo", "ADD|thyroidism"], "E03"),
        ([obx("No pneumonia", "ST"), obx("Gout", "ST")], "M10"),
        ([obx("Colon cancer", name="FH^Family history"), obx("Gout", name="IMP^Impression")], "M10 Z80"),
        ([obx("Gout"), obx("Asthma", status="W"), obx("7", "NM", "A1C^Diabetes test")], "M10"),
        ([obx("No", "ST", "Q1^Asthma"), obx("Y^Yes", "CE", "Q2^Gout")], "M10"),
        ([obx("Gout"), "NTE|1||Also asthma", "DG1|1||J18.9^Pneumonia", "AL1|1||^Codeine||Hives"], "J45 M10"),
        ([obx(f"^TEXT^RTF^Base64^{base64(RTF)}", "ED")], "M10"),
        ([obx(f"^TEXT^RTF^Base64^{part}", "ED") for part in (base64(RTF)[:10], base64(RTF)[10:])], "M10"),
        ([obx(RTF.replace("\\", "\\E\\"), "FT")], "M10"),
        ([obx("Gout"), obx("^AP^PDF^Base64^AAAA", "ED")], "M10"),
    ],
)
def test_only_a_messages_narrative_is_coded(body, expected, notes_in, categories):
    assert categories(*notes_in("a.hl7", mdm(*body))) == expected


FIRST, SECOND = mdm(obx("a")), mdm(obx("b"), id="d2", patient="p2")


@pytest.mark.parametrize(
    "content",
    [
        FIRST + SECOND,
        (FIRST + "\r" + SECOND).replace("\r", "\r\n"),
        (FIRST + SECOND).replace("\r", "\n"),
        f"\x0b{FIRST}\x1c\r\x0b{SECOND}\x1c\r",
        f"FHS|^~\\&|A\rBHS|^~\\&|A\r{FIRST}{message('ADT^A08')}{SECOND}BTS|3\rFTS|1\r",
        (FIRST + SECOND).replace("|", "!").replace("^", "@"),
        message("ORU^R01", obr("d1"), obx("a"), "PID|2||p2", obr("d2"), obx("b")),
    ],
)
@pytest.mark.parametrize("name", ["a.hl7", "a.txt"])
def test_each_report_in_a_file_is_a_note_of_its_own_patient(content, name, notes_in):
    found = [(note.id, note.patient, note.text) for note in notes_in(name, content)]
    assert found == [("d1", "p1", "a"), ("d2", "p2", "b")]


@pytest.mark.parametrize(
    ("messages", "current", "every"),
    [
        ([FIRST, mdm(obx("b"), event="T08")], "b", "ab"),
        ([FIRST, mdm(obx("b"), event="T10", id="d2", parent="d1")], "b", "ab"),
        ([FIRST, mdm(obx("b"), event="T06", id="d2", parent="d1")], "ab", "ab"),
        ([FIRST, SECOND, mdm(event="T11")], "b", "b"),
        ([message("ORU^R01", obr("1", "P"), obx("a")), message("ORU^R01", obr("1"), obx("b"))], "b", "ab"),
        ([message("ORU^R01", obr("1"), obx("a")), message("ORU^R01", obr("1", "C"), obx("b"))], "b", "ab"),
    ],
)
def test_a_later_message_replaces_or_cancels_an_earlier_one(messages, current, every, notes_in):
    for keep, expected in ((False, current), (True, every)):
        assert "".join(note.text for note in notes_in("a.hl7", "".join(messages), keep_superseded=keep)) == expected


def hl7_texts(content):
    return [document.text for document in hl7_documents(iter(content.split("\r")), "a", keep_superseded=False)]


@given(st.text("ab |^~\\&\nFE.", max_size=30).map("x{}x".format))
def test_escaped_text_is_read_back(text):
    escapes = {"|": "\\F\\", "^": "\\S\\", "~": "\\R\\", "\\": "\\E\\", "&": "\\T\\", "\n": "\\.br\\"}
    assert hl7_texts(mdm(obx(text.translate(str.maketrans(escapes))))) == [text]


@given(st.integers(0, len(FIRST)), st.integers(0, 9), st.text("|^~\\&\rX0", max_size=6))
def test_a_damaged_message_gives_notes_or_a_message(start, length, noise):
    try:
        result = hl7_texts(FIRST[:start] + noise + FIRST[start + length :])[0]
    except CrosswardError as error:
        result = str(error)
    assert result
    assert "WILSON" not in result


def cda(body):
    return f"""<?xml version="1.0"?><?xml-stylesheet href="cda.xsl"?><ClinicalDocument xmlns="urn:hl7-org:v3">
    <id root="2.25.1" extension="d1"/><code code="18842-5"/><title>Asthma clinic</title>
    <effectiveTime value="20260701"/>
    <recordTarget><patientRole><id root="2.16.840.1.113883.4.1" extension="999"/><id root="2.25.2" extension="p1"/>
    <patient><administrativeGenderCode code="F"/><birthTime value="19600102"/></patient></patientRole></recordTarget>
    <componentOf><encompassingEncounter><id extension="v9"/><code code="IMP"/>
    <effectiveTime><low value="20260601"/><high value="20260603"/></effectiveTime></encompassingEncounter></componentOf>
    <component>{body}</component></ClinicalDocument>"""


def section(title, text, code="", more=""):
    inner = f'<code code="{code}"/><title>{title}</title><text>{text}</text>{more}'
    return f"<component><section>{inner}</section></component>"


GOUT = section("Active concerns", "Gout")


def structured(*sections):
    return f"<structuredBody>{''.join(sections)}</structuredBody>"


def test_a_cda_document_gives_its_header(notes_in):
    (note,) = notes_in("a.xml", cda(structured(GOUT)))
    assert note.fields == HEADER


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (structured(section("Relatives' health", "Colon cancer", "10157-6"), GOUT), "M10 Z80"),
        (structured(section("FH", "", "10157-6", section("Paternal side", "Colon cancer")), GOUT), "M10 Z80"),
        (structured(section("Alerts", "<list><item>Latex: hives</item></list>", "48765-2"), GOUT), "M10"),
        (structured(section("Plan", "No fever<br/>Gout", more='<entry><value displayName="Asthma"/></entry>')), "M10"),
        (structured(section("Plan", '<content revised="delete">No </content><content>gout</content>')), "M10"),
        (structured(section("Plan", "No fever\nGout")), "M10"),
        (structured(section("Plan", "<paragraph>No\n  <content>Asthma</content>\n</paragraph>"), GOUT), "M10"),
        (structured(section("Problems", "<table><tr><td>Asthma</td><td>Ruled out</td></tr></table>"), GOUT), "M10"),
        (structured(section("Asthma action plan", ""), GOUT), "M10"),
        (f'<nonXMLBody><text mediaType="text/rtf" representation="B64">{base64(RTF)}</text></nonXMLBody>', "M10"),
        ("<nonXMLBody><text>No fever\nGout</text></nonXMLBody>", "M10"),
    ],
)
def test_only_a_cda_documents_narrative_is_coded(body, expected, notes_in, categories):
    (note,) = notes_in("a.xml", cda(body))
    assert categories(note).replace(" Z91", "") == expected


def reference(*attachments, **more):
    content = [{"attachment": attachment} for attachment in attachments]
    return {"resourceType": "DocumentReference", "status": "current", "content": content} | more


def attached(text, kind="text/plain"):
    return {"contentType": kind, "data": base64(text)}


def bundle(*resources):
    entries = [{"fullUrl": f"urn:uuid:{number}", "resource": resource} for number, resource in enumerate(resources)]
    return json.dumps({"resourceType": "Bundle", "type": "searchset", "entry": entries}, indent=2)


def test_a_bundle_gives_the_patient_and_encounter_that_a_document_refers_to(notes_in):
    patient = {"resourceType": "Patient", "id": "p1", "gender": "female", "birthDate": "1960-01-02"}
    visit = {"resourceType": "Encounter", "id": "v9", "class": {"code": "IMP"}, "period": {"end": "2026-06-03"}}
    links = {"subject": {"reference": "urn:uuid:0"}, "context": {"encounter": [{"reference": "Encounter/v9"}]}}
    document = reference(attached("Gout"), id="d1", type={"coding": [{"code": "18842-5"}]}, **links)
    assert [note.fields for note in notes_in("a.json", bundle(patient, visit, document))] == [HEADER]


REPORT = {"resourceType": "DiagnosticReport", "status": "final"}
NARRATIVE = {"div": '<div xmlns="http://www.w3.org/1999/xhtml"><p>No fever</p><p>Gout</p></div>'}


@pytest.mark.parametrize(
    "resources",
    [
        [reference(attached(RTF, "application/rtf"))],
        [reference(attached(RTF))],
        [reference(attached(cda(structured(GOUT)), "application/xml"))],
        [reference({"data": "?"}, attached("<p>Gout</p>", "text/html"))],
        [reference({"url": "Binary/b"}), {"resourceType": "Binary", "id": "b"} | attached("Gout")],
        [reference({"data": "?"}), reference(attached("%PDF-", "application/pdf")), reference(attached("Gout"))],
        [reference(attached("Gout")), REPORT | {"presentedForm": [attached("Gout")]}],
        [REPORT | {"conclusion": "Gout"}, REPORT | {"conclusion": "Asthma", "status": "cancelled"}],
        [REPORT | {"text": NARRATIVE}],
        [{"resourceType": "Composition", "section": [{"title": "Plan", "text": NARRATIVE}]}],
        [json.loads(bundle(reference(attached("Gout"))))],
    ],
)
def test_a_fhir_note_is_read_once_wherever_its_text_is(resources, notes_in, categories):
    assert list(map(categories, notes_in("a.json", bundle(*resources)))) == ["M10"]


def test_a_bad_attachment_is_named_and_a_superseded_document_is_kept_on_request(notes_in, caplog):
    content = bundle(
        reference({"data": "?"}, id="bad7"), reference(attached("a"), status="superseded"), reference(attached("b"))
    )
    assert [note.text for note in notes_in("a.json", content)] == ["b"]
    assert "not base64 (id bad7)" in caplog.text
    assert [note.text for note in notes_in("a.json", content, keep_superseded=True)] == ["a", "b"]


@pytest.mark.parametrize(
    ("annotations", "labels"),
    [
        ("T1\tProblem 5 9\tgout\nA1\tAssertion T1 possible", ["Maybe"]),
        ("T1\tDisorder 5 9\tgout\nA1\tPolarity T1 NEG\nA2\tSpeculation T1", ["No"]),
        ("T1\tDisease 5 9\tgout\nA1\tNegated T1 false\nA2\tSeverity T1 High\n#1\tAnnotatorNotes T1\tNo", ["Yes"]),
        ("T1\tDisease 5 9\tgout\nE1\tDisease:T1\nM1\tNegation E1", ["No"]),
        ("T1\tDisease 5 9\tgout\nA1\tExperiencer T1 Other", ["No"]),
        ("T1\tDisease 4 8\tgout\r\nT2\tDrug 0 2\tHi\r\n", ["Yes"]),
        ("T1\tDisease 0 2;5 9\tHi gout", ["Yes"]),
    ],
)
def test_brat_attributes_give_the_label(annotations, labels, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"Hi.\r\ngout")
    (tmp_path / "a.ann").write_bytes(annotations.encode())
    mentions = list(MentionReader(tmp_path / "a.ann", labelled=True))
    assert [(mention.label, mention.text[: mention.end][-4:]) for mention in mentions] == [(labels[0], "gout")]


@given(st.text("ab é\n", max_size=20), st.text("ab é", min_size=1, max_size=8).filter(str.strip))
def test_brat_offsets_are_kept(tmp_path_factory, before, disease):
    folder = tmp_path_factory.mktemp("brat")
    (folder / "a.txt").write_bytes((before + disease).encode())
    (folder / "a.ann").write_bytes(f"T1\tDisease {len(before)} {len(before + disease)}\t{disease}".encode())
    assert [(mention.start, mention.end) for mention in MentionReader(folder)] == [(len(before), len(before + disease))]
