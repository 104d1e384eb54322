"""Extracting the text of a file, an attachment or a table's cell, whichever format it is in.

Each format's library is imported only when it is needed.
"""

import binascii
import re
from base64 import b64decode
from email.message import Message
from html import unescape

from crossward.errors import CrosswardError
from crossward.notes.documents.document import Document

MEDIA_TYPES = {
    "text/plain": "txt",
    "text/markdown": "txt",
    "text/html": "html",
    "application/xhtml+xml": "html",
    "text/rtf": "rtf",
    "application/rtf": "rtf",
    "text/richtext": "rtf",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
    "application/xml": "cda",
    "text/xml": "cda",
    "application/cda+xml": "cda",
    "application/hl7-v3+xml": "cda",
    "application/hl7-cda+xml": "cda",
    "application/pdf": "pdf",
}
"""The format of each media type that can be read, from the one whose text is most faithful to the least."""

_RTF = re.compile(r"\{\\\\?rtf\d?[\\ {]")
_CDA = re.compile(r"<(?:\w+:)?ClinicalDocument[\s>]")
_TAGS = "html|body|p|div|span|b|i|u|em|strong|font|li|ul|ol|td|tr|table|h[1-6]|pre|dl|dd|dt|a|s|del|section"
_HTML = re.compile(rf"<(?:/(?:{_TAGS})\s*|br\s*/?|(?-i:p)|li|html|div|(?:p|div|br|html) [\w:-]+=[^<>]*)>", re.I)
_ESCAPED_HTML = re.compile(rf"&lt;(?:/(?:{_TAGS})|br ?/?)&gt;", re.IGNORECASE)
_DECLARED_CHARSET = re.compile(rb"""<(?:meta[^<>]+charset|\?xml[^<>]+encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_SIGNATURES = {b"%PDF-": "pdf", b"{\\rtf": "rtf"}


def is_cda(start: str) -> bool:
    """Return whether a text starts as a CDA document."""
    return start.lstrip("\ufeff \r\n\t").startswith("<") and bool(_CDA.search(start, 0, 20_000))


def from_text(text: str, name: str) -> Document:
    """Return a text as a document: extracted, if it is RTF, HTML, C-CDA or an HL7 message, and otherwise unchanged."""
    if text.startswith("MSH|^"):
        from crossward.notes.documents.hl7v2 import hl7_documents

        documents = hl7_documents(iter(text.splitlines(keepends=True)), name, keep_superseded=True)
        return Document("\n\n".join(document.text for document in documents), "HL7")
    if "rtf" in text and _RTF.search(text):
        from crossward.notes.documents.rtf import rtf_text

        return Document(rtf_text(text, name), "RTF")
    if "<" in text and is_cda(text):
        return from_bytes(text.encode(errors="replace"), "cda", name, "utf-8")
    if (tagged := "<" in text and _HTML.search(text)) or ("&lt;" in text and _ESCAPED_HTML.search(text)):
        from crossward.notes.documents.html import html_text

        return Document(html_text(text if tagged else unescape(text), name), "HTML")
    return Document(text)


def from_bytes(data: bytes, kind: str, name: str, encoding: str | None = None) -> Document:
    """Return the document in `data`, whose format is one of the values of `MEDIA_TYPES`.

    `encoding` overrides the one that the document declares. A `UnicodeError` is left for the caller to explain.
    """
    kind = next((signed for signature, signed in _SIGNATURES.items() if data.startswith(signature)), kind)
    if kind == "pdf":
        from crossward.notes.documents.pdf import pdf_text

        return Document(pdf_text(data, name), "PDF")
    if kind == "docx":
        from crossward.notes.documents.docx import docx_text

        return Document(docx_text(data, name), "DOCX")
    if kind == "cda":
        from crossward.notes.documents.cda import cda_document

        return cda_document(data.decode(encoding).encode() if encoding else data, name, encoding and "utf-8")
    if kind == "rtf":
        from crossward.notes.documents.rtf import decode_rtf

        if not (document := from_text(decode_rtf(data, encoding), name)).extracted_from:
            raise CrosswardError(f"{name} is not RTF, or is in UTF-16. Name its --format or its --encoding.")
        return document
    if kind == "html" and not encoding and (declared := _DECLARED_CHARSET.search(data, 0, 4096)):
        # As in a browser, Latin-1 means Windows-1252, and a declaration that can be read as ASCII is not UTF-16.
        encoding = re.sub(r"(?i)^(utf-16.*|unicode)$", "utf-8", declared[1].decode())
        encoding = re.sub(r"(?i)^(iso-8859-1|us-ascii)$", "windows-1252", encoding)
    try:
        text = data.decode(encoding or "utf-8").removeprefix("\ufeff")
    except LookupError:
        raise UnicodeError from None
    if "\0" in text[:100].rstrip("\0"):
        raise UnicodeError
    if kind == "html" and not is_cda(text):
        from crossward.notes.documents.html import html_text

        return Document(html_text(text, name), "HTML")
    return from_text(text, name)


def format_of_attachment(content_type: str) -> str | None:
    """Return the format of a media type such as "text/html; charset=utf-8", or None if it cannot be read."""
    return MEDIA_TYPES.get(content_type.partition(";")[0].strip().lower())


def from_attachment(data: str, content_type: str, name: str) -> Document:
    """Return the document in a base64 attachment, or raise an error that says why it cannot be read."""
    header = Message()
    header["Content-Type"] = " ".join(content_type.split())
    if not (kind := format_of_attachment(content_type)):
        raise CrosswardError(f"{name} is a picture, or of another type that has no text to read.")
    packed = "".join(data.split()).rstrip("=")
    try:
        decoded = b64decode(packed + "=" * (-len(packed) % 4), b"-_", validate=True)
    except (binascii.Error, ValueError):
        raise CrosswardError(f"{name} is not base64.") from None
    try:
        return from_bytes(decoded, kind, name, header.get_content_charset())
    except (UnicodeError, LookupError):
        raise CrosswardError(f"{name} is not text in its stated charset, or in UTF-8 if it states none.") from None
