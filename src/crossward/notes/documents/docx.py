"""The text of a Word document, as it reads with its tracked changes accepted."""

import io
import zipfile

from crossward.errors import CrosswardError
from crossward.notes.documents.archives import ARCHIVE_ERRORS, check_archive, read_part, relationships
from crossward.notes.documents.trees import Element, Role, local_name, render

_ROLES: dict[str, Role | str] = {
    **dict.fromkeys(["del", "moveFrom", "Fallback", "pPr", "rPr", "sdtPr", "tblPr", "sectPr"], Role.HIDDEN),
    **dict.fromkeys(["br", "cr"], "\n"),
    **dict.fromkeys(["tab", "ptab"], "\t"),
    "noBreakHyphen": "-",
    "tbl": Role.TABLE,
    "tr": Role.ROW,
    "tc": Role.CELL,
}
_WINGDINGS = {"F0FE": "☒", "F0FD": "☒", "F078": "☒", "F0FC": "✓", "F0A8": "☐", "F06F": "☐", "F071": "☐"}


def docx_text(data: bytes, name: str) -> str:
    """Return the text of a document's body and footnotes. Page headers, page footers and comments are left out."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_archive(archive, name)
            main = {kind: path for _, kind, path in relationships(archive, "", name)}.get("officeDocument")
            main = main or "word/document.xml"
            related = {kind: path for _, kind, path in relationships(archive, main, name)}
            roots = [read_part(archive, main, name)]
            roots += [read_part(archive, related[kind], name) for kind in ("footnotes", "endnotes") if kind in related]
            styles = read_part(archive, related["styles"], name).iterfind("{*}style") if "styles" in related else ()
    except ARCHIVE_ERRORS:
        raise CrosswardError(f"{name} is damaged, locked with a password or not DOCX. Save it again.") from None
    if local_name(roots[0]) != "document":
        raise CrosswardError(f"{name} is not a Word document. Give it the suffix of its format.")
    if roots[0].find(".//{*}altChunk") is not None:
        raise CrosswardError(f"{name} keeps some of its text in an embedded file. Open it in Word and save it again.")
    style_names = {_attribute(style, "styleId"): _setting(style, "{*}name") or "" for style in styles}

    def role_of(element: Element) -> Role | str:
        return _paragraph_role(element, style_names) if local_name(element) == "p" else _role(element)

    texts = [render(root, name, role_of, lambda parent, text: text * (local_name(parent) == "t")) for root in roots]
    if not texts[0] and roots[0].find(".//{*}blip") is not None:
        raise CrosswardError(f"{name} has only pictures, such as a scan. Run OCR on it first.")
    return "\n\n".join(filter(None, texts))


def _paragraph_role(paragraph: Element, style_names: dict[str | None, str]) -> Role:
    style = _setting(paragraph, "{*}pPr/{*}pStyle") or ""
    style = style_names.get(style, style).lower()
    if style.startswith("heading") or _setting(paragraph, "{*}pPr/{*}outlineLvl") not in (None, "9"):
        return Role.HEADING
    numbered = _setting(paragraph, "{*}pPr/{*}numPr/{*}numId") not in (None, "0")
    return Role.ITEM if numbered or style.startswith(("list bullet", "list number")) else Role.PARAGRAPH


def _role(element: Element) -> Role | str:
    tag = local_name(element)
    if tag == "r" and any(_is_on(element, f"{{*}}rPr/{{*}}{mark}") for mark in ("vanish", "strike", "dstrike")):
        return Role.HIDDEN
    if (tag == "tr" and _is_on(element, "{*}trPr/{*}del")) or (
        tag == "sdt" and _is_on(element, "{*}sdtPr/{*}showingPlcHdr")
    ):
        return Role.HIDDEN
    if tag == "checkBox":
        state = "{*}default" if element.find("{*}checked") is None else "{*}checked"
        return "☒ " if _is_on(element, state) else "☐ "
    if tag == "ddList":
        entries = [_attribute(entry, "val") or "" for entry in element.iterfind("{*}listEntry")]
        chosen = _setting(element, "{*}result") or "0"
        return next((entry for index, entry in enumerate(entries) if str(index) == chosen), "")
    if tag == "sym":
        return _WINGDINGS.get((_attribute(element, "char") or "").upper(), " ")
    return _ROLES.get(tag, Role.INLINE)


def _attribute(element: Element, name: str) -> str | None:
    """Return an attribute in any namespace, since strict and transitional DOCX have different ones."""
    return next((str(value) for key, value in element.items() if str(key).rpartition("}")[2] == name), None)


def _setting(element: Element, path: str) -> str | None:
    """Return the value of the property at `path`: None if it is absent, and "" if it has no value."""
    found = element.find(path)
    return None if found is None else _attribute(found, "val") or ""


def _is_on(element: Element, path: str) -> bool:
    return _setting(element, path) not in (None, "0", "false", "off")
