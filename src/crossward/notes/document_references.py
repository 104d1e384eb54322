"""Reading FHIR R4 `DocumentReference` resources, as in a bulk export, as the rows of a table of notes."""

import re
from base64 import b64decode
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from email.message import Message
from html.parser import HTMLParser
from typing import Any

from crossward.errors import CrosswardError
from crossward.progress import counted, log

Resource = Mapping[str, Any]

_READABLE = ("text/plain", "text/markdown", "text/html", "application/xhtml+xml")
_WITHDRAWN = ("entered-in-error", "superseded")
_BLOCK_TAGS = {"br", "p", "div", "li", "tr", "table", "section", "pre", "h1", "h2", "h3", "h4", "h5", "h6"}


def document_rows(records: Iterable[Resource], name: str) -> Iterator[dict[str, str]]:
    """Yield a row for each current document whose text is embedded in the resource.

    Other resources are skipped and counted in a warning. No URL is ever fetched. `name` is the file's name in messages.
    """
    left_out: Counter[str] = Counter()
    kept = 0
    for number, record in enumerate(records, 1):
        try:
            for resource in _unbundled(record):
                if reason := _skip_reason(resource):
                    left_out[reason] += 1
                else:
                    kept += 1
                    yield _row(resource)
        except (AttributeError, TypeError, KeyError):
            raise CrosswardError(f"{name}, resource {number}, is not laid out as FHIR R4. Export it again.") from None
        except (ValueError, LookupError):
            raise CrosswardError(
                f"{name}, resource {number}, has an attachment that is not base64 of text in its stated charset.\n"
                "Export it again, with the charset in contentType if it is not UTF-8."
            ) from None
    lines = [f"Left out {counted(count, 'resource')}: {reason}." for reason, count in left_out.items()]
    if not kept:
        raise CrosswardError(
            f"{name} has no DocumentReference to read. {' '.join(lines)}\n"
            "Export DocumentReference with each note as plain text or HTML in content.attachment.data."
        )
    for line in lines:
        log.warning("%s", line)


def _unbundled(record: Resource) -> list[Resource]:
    if record.get("resourceType") != "Bundle":
        return [record]
    return [entry.get("resource", {}) for entry in record.get("entry", [])]


def _skip_reason(resource: Resource) -> str | None:
    """Return the reason to skip a resource, or None if it can be read."""
    if resource.get("resourceType") != "DocumentReference":
        return "not a DocumentReference"
    if resource.get("status") in _WITHDRAWN or resource.get("docStatus") in _WITHDRAWN:
        return "superseded or entered in error"
    return None if _attachments(resource) else "without text in the file (only a link, a PDF or the like)"


def _attachments(resource: Resource) -> list[tuple[Message, str]]:
    """Return the (content type, base64 data) of a document's readable attachments, plain text first.

    FHIR defines a document's attachments as the same text in different formats.
    """
    readable = []
    for content in resource.get("content", []):
        attachment, content_type = content["attachment"], Message()
        content_type["Content-Type"] = attachment.get("contentType", "text/plain")
        if "data" in attachment and content_type.get_content_type() in _READABLE:
            readable.append((content_type, attachment["data"]))
    return sorted(readable, key=lambda pair: _READABLE.index(pair[0].get_content_type()))


def _row(resource: Resource) -> dict[str, str]:
    content_type, data = _attachments(resource)[0]
    text = b64decode("".join(data.split()), validate=True).decode(content_type.get_content_charset("utf-8"))
    context, note_type = resource.get("context", {}), resource.get("type", {})
    return {
        "id": resource.get("id", ""),
        "patient": _referenced_id(resource.get("subject", {}), "Patient"),
        "encounter": _referenced_id(next(iter(context.get("encounter", [])), {}), "Encounter"),
        "date": context.get("period", {}).get("end") or resource.get("date", ""),
        "note_type": note_type.get("text") or (note_type.get("coding") or [{}])[0].get("display", ""),
        "text": _HtmlText.of(text) if "html" in content_type.get_content_subtype() else text.removeprefix("\ufeff"),
    }


def _referenced_id(reference: Resource, resource_type: str) -> str:
    """Return the id that a reference points to. With only an identifier, it is `system|value`, as in a FHIR search."""
    literal = reference.get("reference", "")
    if match := re.search(
        rf"(?:(?:^|/){resource_type}/|^urn:uuid:|^{resource_type}\?identifier=)([^/]+|.*\|.*?)(/_history/.*)?$", literal
    ):
        return match[1]
    identifier = reference.get("identifier", {})
    return f"{identifier.get('system', '')}|{identifier['value']}" if "value" in identifier and not literal else ""


class _HtmlText(HTMLParser):
    """Extracts the text of an HTML page, one line for each block, since sections and lists are found by line."""

    def __init__(self) -> None:
        super().__init__()
        self._pieces: list[str] = []
        self._open: Counter[str] = Counter()

    @classmethod
    def of(cls, page: str) -> str:
        parser = cls()
        parser.feed(page)
        parser.close()
        lines = (line.strip() for line in "".join(parser._pieces).splitlines())
        return "\n".join(filter(None, lines))

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._open[tag] += 1
        self._pieces.append("\n" if tag in _BLOCK_TAGS else " " if tag in ("td", "th") else "")

    def handle_endtag(self, tag: str) -> None:
        self._open[tag] = max(self._open[tag] - 1, 0)
        self._pieces.append("\n" if tag in _BLOCK_TAGS else "")

    def handle_data(self, data: str) -> None:
        if not (self._open["style"] or self._open["script"]):
            self._pieces.append(data if self._open["pre"] else re.sub(r"\s+", " ", data))
