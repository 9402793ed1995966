"""Matching the ids of another file to the rows of the table."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from engine.combining import column_names as names
from engine.combining.export import Export
from engine.combining.texts import BLANK, Texts, as_id, first_positions
from engine.model.arrays import Ints
from engine.model.messages import InputError, Notice
from engine.model.recipe import Link
from engine.model.table import matching
from engine.reading.notes import quoted
from engine.reading.values.ids import name_words


@dataclass(frozen=True, eq=False)
class Match:
    keys: Texts  # of the other file's rows
    of_row: Ints  # for each row of the table, a position in `keys.texts`, or BLANK
    notices: tuple[Notice, ...]


def find_link(export: Export, ids: Mapping[str, Texts]) -> Link:
    """By a shared name, or else by shared values. `ids` are the table's columns of ids, the rows' own first."""
    by_words = {name_words(name): name for name in export.names}
    for to, own in ids.items():
        named = matching(to, export.names) or by_words.get(name_words(to))
        if named:
            return Link(named, to, export.names)
        candidates = [
            column.name
            for column in export.sample.columns
            if column.not_a_test == "id" or names.names_an_id(column.name)
        ]
        export.load(candidates)
        wanted = set(map(_loose, own.texts))
        shared = {name: len(wanted & set(map(_loose, export.texts(name).mapped(as_id).texts))) for name in candidates}
        # Two series of small numbers overlap by chance, so the names of those must at least be of one kind.
        if not all(len(text) > 5 or not text.isdigit() for text in wanted):
            shared = {name: count for name, count in shared.items() if _are_of_one_kind(name, to)}
        if any(shared.values()):
            return Link(max(shared, key=lambda name: shared[name]), to, export.names)
    raise InputError(
        f"{export.name} has no column “{next(iter(ids))}”, nor another with the same ids. "
        "Give its column of ids that name."
    )


def _are_of_one_kind(name: str, other: str) -> bool:
    visits = names.is_called(names.VISIT, name) and names.is_called(names.VISIT, other)
    return visits or name_words(name) == "id" or (names.names_patients(name) and names.names_patients(other))


def match(export: Export, link: Link, ours: Texts) -> Match:
    """Ids match as written. Failing that, leading zeros and letter case are let go, unless that makes two ids one."""
    keys = export.texts(link.key).mapped(as_id)
    index = {text: code for code, text in enumerate(keys.texts)}
    found = [index.get(text, BLANK) for text in ours.texts]
    loosely = 0
    if BLANK in found:
        theirs, own = _unambiguous(keys.texts), _unambiguous(ours.texts)
        for key, code in own.items():
            if found[code] == BLANK and key in theirs:
                found[code], loosely = theirs[key], loosely + 1
    if all(code == BLANK for code in found):
        raise InputError(
            f"No “{link.key}” of {export.name}, such as {quoted(keys.texts[:2])}, is among the results' “{link.to}”, "
            f"such as {quoted(ours.texts[:2])}. Check that the files are of the same patients, and use the same id."
        )
    matched = sum(code != BLANK for code in found)
    values = {"ids": len(found), "spare": len(keys.texts) - matched}
    notices = [Notice("ids_matched", "info", dict(values), link.to, matched, file=export.name)]
    if loosely:
        notices.append(Notice("ids_matched_loosely", "warning", {}, link.to, loosely, file=export.name))
    return Match(keys, ours.spread(found, BLANK, np.int32), tuple(notices))


def _loose(text: str) -> str:
    return text.lstrip("0").casefold()


def _unambiguous(texts: Sequence[str]) -> dict[str, int]:
    keys = list(map(_loose, texts))
    counts = Counter(keys)
    return {key: code for code, key in enumerate(keys) if counts[key] == 1}


def joined_rows(export: Export, link: Link, found: Match) -> Ints:
    """For each row of the table, its row in a file that has one for each id, or BLANK."""
    keys = found.keys
    first = first_positions(keys.codes, len(keys.texts))
    used = np.flatnonzero(np.isin(keys.codes, found.of_row[found.of_row != BLANK]))
    for name in export.names:
        codes = keys.codes if name == export.own(link.key) else export.texts(name).codes
        for position in used[codes[used] != codes[first[keys.codes[used]]]][:1]:
            rows = export.rows(np.array([first[keys.codes[position]], position]))
            raise InputError(
                f"{export.name} must have one row for each “{link.key}”, but rows {rows[0]} and {rows[1]} are both "
                f"of “{keys.at(position)}” and differ in “{name}”. Keep one, or make the rows by a visit's id."
            )
    return np.append(first, BLANK)[found.of_row]
