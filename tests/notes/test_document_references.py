import json
from base64 import b64encode

import pytest
from fhir.resources.R4B.documentreference import DocumentReference

from crossward import CrosswardError
from crossward.notes.reading import NoteReader


def attachment(text, kind="text/plain", encoding="utf-8"):
    return {"attachment": {"contentType": kind, "data": b64encode(text.encode(encoding)).decode()}}


def document(*content, **more):
    subject = {"reference": "Patient/p1"}
    fields = {"id": "d1", "status": "current", "subject": subject, "content": list(content)} | more
    DocumentReference.model_validate(fields)
    return {"resourceType": "DocumentReference"} | fields


@pytest.fixture
def read(tmp_path):
    def read(*resources):
        (path := tmp_path / "DocumentReference.ndjson").write_text("".join(json.dumps(r) + "\n" for r in resources))
        return list(NoteReader(path))

    return read


def test_a_document_is_a_note_with_its_patient_encounter_and_date(read):
    context = {"encounter": [{"reference": "Encounter/e7"}]}
    narrative = {"status": "generated", "div": '<div xmlns="http://www.w3.org/1999/xhtml">Not the note</div>'}
    (note,) = read(document(attachment("Gout.\r\n"), context=context, date="2026-05-01T10:00:00Z", text=narrative))
    assert (note.id, note.patient, note.text, note.date) == ("d1", "p1", "Gout.\r\n", "2026-05-01T10:00:00Z")
    assert note.fields["encounter"] == "e7"


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ([attachment("Ménière", "text/plain; charset=ISO-8859-1", "latin-1")], "Ménière"),
        ([attachment("%PDF", "application/pdf"), attachment("<p>b</p>", "text/html"), attachment("a")], "a"),
        (
            [attachment("<style>p{}</style><h1>PMH:</h1><p>No\n<b>gout</b> &amp; HTN", "text/html")],
            "PMH:\nNo gout & HTN",
        ),
    ],
)
def test_the_plainest_attachment_is_read_in_its_charset(read, content, text):
    assert read(document(*content))[0].text == text


@pytest.mark.parametrize(
    ("subject", "patient"),
    [
        ({"reference": "https://example.org/fhir/Patient/12/_history/3"}, "12"),
        ({"reference": "urn:uuid:0c3151bd-1cbf-4d64-b04d-cd9187a4c6e0"}, "0c3151bd-1cbf-4d64-b04d-cd9187a4c6e0"),
        ({"identifier": {"system": "urn:oid:1.2", "value": "44"}}, "urn:oid:1.2|44"),
        ({"reference": "Group/12"}, ""),
        ({"identifier": {"system": "http://hl7.org/fhir/sid/us-ssn", "value": "000-00-0000"}}, ""),
        ({"identifier": {"type": {"coding": [{"code": "SS"}]}, "value": "000-00-0000"}}, ""),
        ({"reference": "Patient?identifier=urn:oid:2.16.840.1.113883.4.1|000000000"}, ""),
        ({"reference": "Patient?identifier=urn:oid:2.16.840.1.113883.4.15|7"}, "urn:oid:2.16.840.1.113883.4.15|7"),
    ],
)
def test_only_a_patient_is_taken_for_the_patient(read, subject, patient):
    assert read(document(attachment("a"), subject=subject))[0].patient == patient


def test_what_cannot_be_read_is_counted(read, caplog):
    linked = document({"attachment": {"contentType": "text/plain", "url": "Binary/1"}})
    wrong = document(attachment("b"), status="entered-in-error")
    bundle = {"resourceType": "Bundle", "type": "collection", "entry": [{"resource": document(attachment("a"))}]}
    assert [note.text for note in read({"resourceType": "Patient"}, linked, wrong, bundle)] == ["a"]
    assert caplog.text.count("Left out 1 resource") == 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([{"attachment": {"url": "Binary/1"}}], "no DocumentReference to read"),
        ([{"attachment": {"data": "Mr Secret has gout."}}], "not base64"),
        ([attachment("Sécret", encoding="latin-1")], "stated charset"),
        ([attachment("Secret", "text/plain; charset=nonesuch")], "stated charset"),
        ("Secret", "not laid out as FHIR"),
    ],
)
def test_a_bad_file_is_refused_without_quoting_it(read, content, cause):
    with pytest.raises(CrosswardError, match=cause) as refusal:
        read({"resourceType": "DocumentReference", "content": content})
    assert "cret" not in str(refusal.value)
