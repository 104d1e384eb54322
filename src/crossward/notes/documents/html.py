"""The text of an HTML page, or of a note that has some HTML tags in it."""

import re

from lxml import etree

from crossward.errors import CrosswardError
from crossward.notes.documents.trees import MAX_MARKUP_NESTING, Element, Role, render
from crossward.notes.limits import check_elements, too_deep

_ROLES = {
    tag: role
    for role, tags in {
        Role.HIDDEN: "head title script style template noscript svg object iframe xml del s strike datalist",
        Role.BLOCK: "html body div section article header footer main nav aside address blockquote pre center form "
        "fieldset figure figcaption details hr dd textarea",
        Role.PARAGRAPH: "p",
        Role.HEADING: "h1 h2 h3 h4 h5 h6 dt caption legend summary",
        Role.LIST: "ul ol dl",
        Role.ITEM: "li",
        Role.TABLE: "table",
        Role.ROW: "tr",
        Role.CELL: "td th",
        Role.INLINE: "a abbr b big br button cite code col colgroup em font i img input ins label link mark meta nobr "
        "option optgroup q select small span strong sub sup tbody tfoot thead time tt u wbr base",
    }.items()
    for tag in tags.split()
}
_TAG = re.compile(r"<(?:[!?]|/?([A-Za-z][\w:.-]{0,40})(?=[\s/>]))?")
_END_TAG = re.compile(r"</([A-Za-z][\w:.-]{0,40})\s*>")
_LAYOUT_TAG = re.compile(r"<(?:br|p|div|li|tr|h[1-6]|dt)[\s/>]", re.IGNORECASE)
_NOT_SHOWN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden|line-through", re.IGNORECASE)
_KEEPS_LINES = re.compile(r"white-space\s*:\s*(pre|break-spaces)", re.IGNORECASE)
_SHOWN_AS_BLOCK = re.compile(r"display\s*:\s*(block|list-item)", re.IGNORECASE)


def html_text(page: str, name: str) -> str:
    """Return the text that a browser would show, without what is struck out.

    A note that is mostly plain text keeps its own line ends, and a `<` that starts no tag, as in "<normal", stays.
    """
    check_elements(max(page.count("<") - page.count("</"), page.count("</")), name)
    page = re.sub(r"\r\n?", "\n", page.removeprefix("\ufeff"))
    closed = {tag.lower() for tag in _END_TAG.findall(page)}

    def escaped(match: re.Match[str]) -> str:
        tag = (match[1] or "").lower()
        is_tag = (tag in _ROLES or tag in closed or ":" in tag) if tag else len(match[0]) > 1
        return match[0] if is_tag else "&lt;" + match[0][1:]

    is_page = page.lstrip().startswith("<") and bool(_LAYOUT_TAG.search(page))
    page = re.sub(r"(?i)</(?:body|html)\s*>", "<div></div>", _TAG.sub(escaped, page))  # libxml2 stops at these
    page = re.sub(r"(?i)(<br\s*/?>)[ \t]*\n", r"\1", page)
    parser = etree.HTMLParser(encoding="utf-8", no_network=True, huge_tree=True, remove_comments=True, remove_pis=True)
    root = etree.fromstring(page.encode(errors="replace") + b" ", parser)
    if fatal := parser.error_log.filter_from_fatals():
        if "depth" in fatal[0].message:
            raise too_deep(name, MAX_MARKUP_NESTING)
        raise CrosswardError(f"{name} is damaged HTML. Export it again.")
    if root is None:
        return ""
    preformatted: set[Element] = set()

    def role_of(element: Element) -> Role | str:
        inherits = element.getparent() in preformatted
        if inherits or element.tag in ("pre", "textarea") or _KEEPS_LINES.search(element.get("style", "")):
            preformatted.add(element)
        return _role(element)

    def spaced(parent: Element, text: str) -> str:
        as_typed = parent in preformatted or (not is_page and parent.tag not in ("ul", "ol", "table", "tbody", "tr"))
        # Text outside every block is a plain note's own, such as an addendum after a table.
        if as_typed or (parent.tag == "body" and "\n" in text.strip() and "<body" not in page[:5000].lower()):
            return text
        return re.sub(r"[ \t\n\f]+", " ", text)

    return render(root, name, role_of, spaced)


def _role(element: Element) -> Role | str:
    tag, style = str(element.tag), element.get("style", "")
    if element.get("hidden") is not None or _NOT_SHOWN.search(style):
        return Role.HIDDEN
    if tag == "br":
        return "\n"
    if tag == "input":
        kind = element.get("type", "text").lower()
        if kind in ("checkbox", "radio"):
            return " [ ] " if element.get("checked") is None else " [x] "
        return f" {element.get('value', '')} " if kind == "text" else Role.HIDDEN
    if tag == "select":
        chosen = (option.text or "" for option in element.iter("option") if option.get("selected") is not None)
        return f" {', '.join(chosen)} "
    role = _ROLES.get(tag, Role.INLINE)
    return Role.BLOCK if role is Role.INLINE and _SHOWN_AS_BLOCK.search(style) else role
