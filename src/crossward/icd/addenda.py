"""Making FY2027's tabular list from April 2026's and the changes in `data/changes-2027.txt`."""

from collections.abc import Iterable
from pathlib import Path

from crossward.icd.entries import Entry, undotted
from crossward.icd.spelling import dotted

CHANGES_2027 = Path(__file__).with_name("data") / "changes-2027.txt"


def with_changes(earlier: Iterable[Entry], path: Path) -> list[Entry]:
    """Return the entries of a tabular list after a file of changes, with each parent before its children.

    The file has no instructional notes, so a new code has only those that it inherits.
    """
    entries = {entry.code: entry for entry in earlier}
    changes: dict[str, dict[str, str]] = {}
    for line in path.read_text("utf-8").splitlines():
        if not line.startswith("#"):
            action, _, change = line.partition(":")
            code, title = change.split(None, 1)
            changes.setdefault(action, {})[dotted(code)] = title.strip()

    deleted = {code if code in entries else _stem(code) for code in changes["Delete"]}
    added = _added(changes["Heading"] | changes["Add"], entries)
    for entry in sorted(added):
        entries[entry.code] = entry._replace(parent=_parent(entry.code, entries))
    for code, title in changes["Revise to"].items():
        entries[code] = entries[code]._replace(description=title)
    new_titles = {entry.description.lower() for entry in added}
    for code in deleted:  # an inclusion term that has become a code's title no longer belongs here
        terms = tuple(term for term in entries[code].terms if term.lower() not in new_titles)
        entries[code] = entries[code]._replace(terms=terms)
    return _in_order(entries, deleted)


def _added(titles: dict[str, str], entries: dict[str, Entry]) -> list[Entry]:
    """Return the new entries, without parents. Codes that differ only by a seventh character make one entry.

    In a category that defines no seventh characters, as M86, a code of seven characters is an ordinary code.
    """
    meanings: dict[str, dict[str, None]] = {}
    for entry in entries.values():
        meanings.setdefault(entry.code[:3], {}).update({meaning: None for _, meaning in entry.seventh_characters})
    added: dict[str, Entry] = {}
    for code, title in titles.items():
        meaning = next((known for known in meanings.get(code[:3], ()) if title.endswith(f", {known}")), None)
        if meaning:
            entry = added.get(_stem(code)) or Entry(_stem(code), title.removesuffix(f", {meaning}"))
            added[entry.code] = entry._replace(seventh_characters=(*entry.seventh_characters, (code[-1], meaning)))
        else:
            added[code] = Entry(code, title)
    return list(added.values())


def _stem(code: str) -> str:
    """Return a code without its seventh character and the placeholders before that."""
    return code[:-1].rstrip("X").rstrip(".")


def _parent(code: str, entries: dict[str, Entry]) -> str:
    key = undotted(code)
    prefixes = (dotted(key[:length]) for length in range(len(key) - 1, 2, -1))
    if prefix := next(filter(entries.__contains__, prefixes), None):
        return prefix
    # A new category, such as K6A, joins the block of the category before it.
    return entries[max(other for other in entries if len(other) == 3 and other < code)].parent or ""


def _in_order(entries: dict[str, Entry], deleted: set[str]) -> list[Entry]:
    """Return the entries depth first, without the deleted codes and the headings that only they were under."""
    children: dict[str | None, list[Entry]] = {}
    for entry in entries.values():
        children.setdefault(entry.parent, []).append(entry)

    def kept(entry: Entry) -> list[Entry]:
        under = [descendant for child in children.get(entry.code, ()) for descendant in kept(child)]
        return [entry, *under] if under or not (entry.code in deleted or entry.code in children) else []

    return [entry for chapter in children[None] for entry in kept(chapter)]
