"""The table's rows, with what is known of each apart from its results: the id, the patient, and the joined columns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from engine.combining import vocabulary as names
from engine.combining.export import Export, Exports
from engine.combining.results import Results
from engine.combining.texts import BLANK, Texts, as_id, first_positions
from engine.model.arrays import Ints
from engine.model.messages import InputError, Notice
from engine.model.recipe import Link, Recipe
from engine.model.table import ColumnChoice, matching
from engine.reading.notes import ColumnNotes, quoted
from engine.reading.values.ids import name_words
from engine.reading.values.parsed import parse_column


@dataclass(eq=False)
class Rows:
    """A row for each id. Only `results_of` is as long as the export."""

    results_of: Ints  # each result's row, or BLANK
    columns: dict[str, Texts]  # the id first
    notices: list[Notice] = field(default_factory=list)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def ids(self, name: str) -> Texts:
        if (spelling := matching(name, self.columns)) is None:
            raise InputError(f"Neither the results nor a joined file has a column “{name}” with one value for each id.")
        return self.columns[spelling].mapped(as_id)

    def links(self) -> dict[str, Texts]:
        """The columns by which another file may be linked."""
        wanted = [name for at, name in enumerate(self.columns) if not at or names.names_patients(name)]
        return {name: self.ids(name) for name in wanted}

    def keep(self, kept: Ints) -> None:
        moved_to = np.full(len(self) + 1, BLANK, dtype=np.int32)
        moved_to[kept] = np.arange(len(kept))
        self.results_of = moved_to[self.results_of]
        self.columns = {name: column.take(kept) for name, column in self.columns.items()}


@dataclass(frozen=True, eq=False)
class Match:
    keys: Texts  # of the other file's rows
    of_row: Ints  # for each row of the table, a position in `keys.texts`, or BLANK
    notices: tuple[Notice, ...]


def make_rows(exports: Exports, recipe: Recipe, results: Results, ids: Texts, untested: bool = False) -> Rows:
    """A row, with its other columns, for each of the results' `ids` that has a test, or with `untested` for all."""
    export = exports.results
    key = Texts(np.arange(len(ids.texts), dtype=np.int32), ids.texts)
    rows = Rows(np.where(results.tests.codes == BLANK, BLANK, ids.codes), {export.spelling(recipe.id): key})
    tested = np.zeros(len(rows) + 1, dtype=bool)
    tested[rows.results_of] = True
    if not (untested or tested[:-1].all()):  # such as a closing line that counts the rows
        rows.keep(np.flatnonzero(tested[:-1]))
    if recipe.patient and export.has(recipe.patient):
        rows.columns.setdefault(export.spelling(recipe.patient), _patients(export, recipe, rows))
    _carry(export, recipe, rows, np.where(results.ids.codes == BLANK, BLANK, rows.results_of))
    for other, link in zip(exports.joins, recipe.joins, strict=True):
        other.load(other.names)
        _join(other, link, rows)
    return rows


def _patients(export: Export, recipe: Recipe, rows: Rows) -> Texts:
    patients = export.texts(recipe.patient).mapped(as_id)
    first, differing = one_for_each(patients, np.where(patients.codes == BLANK, BLANK, rows.results_of), len(rows))
    for position in differing[:1]:
        numbers = export.rows(np.array([first[rows.results_of[position]], position]))
        raise InputError(
            f"{export.name}, rows {numbers[0]} and {numbers[1]} have the same “{recipe.id}” but another "
            f"“{recipe.patient}”, so two patients' results would be mixed. Choose an id that no two patients share.",
            "--id",
        )
    return patients.take(first)


def one_for_each(column: Texts, row_of: Ints, count: int) -> tuple[Ints, Ints]:
    """The position of each of the `count` rows' first cell, and those of the cells that differ from it."""
    first = first_positions(row_of, count)
    return first, np.flatnonzero((row_of != BLANK) & (column.codes != column.codes[first][row_of]))


def _carry(export: Export, recipe: Recipe, rows: Rows, row_of: Ints) -> None:
    varying = []
    for name in (export.spelling(name) for name in recipe.carried if export.has(name)):
        column = export.texts(name)
        first, differing = one_for_each(column, row_of, len(rows))
        if len(differing):
            varying.append(name)
        else:
            rows.columns.setdefault(name, _with_points(export, name, column).take(first))
    if varying:
        rows.notices.append(
            Notice("not_carried", "info", {"id": recipe.id, "columns": tuple(varying)}, file=export.name)
        )


def _join(export: Export, link: Link, rows: Rows) -> None:
    found = match(export, link, rows.ids(link.to))
    positions = _joined_rows(export, link, found)
    rows.notices += found.notices
    for name in export.names:
        if name == export.spelling(link.key):
            continue
        column = _with_points(export, name, export.texts(name)).take(positions)
        if (ours := matching(name, rows.columns)) is None:
            rows.columns[name] = column
        elif names.names_an_id(name) or _agree(rows.columns[ours], column):
            rows.columns[ours] = rows.columns[ours].paired(column, lambda first, second: first or second)
        else:
            rows.columns[f"{name} ({export.name.split('.')[0]})"] = column


def _agree(column: Texts, other: Texts) -> bool:
    both = (column.codes != BLANK) & (other.codes != BLANK)
    return bool((column.spread(column.texts, "", object) == other.spread(other.texts, "", object))[both].all())


def _with_points(export: Export, name: str, column: Texts) -> Texts:
    """The table has decimal points, whatever its files had."""
    if names.names_an_id(name) or export.sample.column(name).kind in ("date", "category"):
        return column
    parsed = parse_column(column.cells(), ColumnChoice(name))
    others = (parse_column(export.texts(other).cells(), ColumnChoice(other)) for other in export.loaded)
    mark = export.decimal_mark(others).of(parsed, ColumnNotes(name, export.rows(np.arange(len(column)))))
    texts = [
        text.replace(".", "").replace(",", ".") if token.kind == "number" and (token.mark or mark) == "," else text
        for text, token in zip(column.texts, parsed.tokens, strict=True)
    ]
    return replace(column, texts=texts)


def find_link(export: Export, ids: Mapping[str, Texts]) -> Link:
    """How the file is linked to one of the table's columns of `ids`: by a shared name, or else by shared values."""
    by_words = {name_words(name): name for name in export.names}
    for to, ours in ids.items():
        named = matching(to, export.names) or by_words.get(name_words(to))
        if named:
            return Link(named, to, export.names)
        candidates = [
            column.name
            for column in export.sample.columns
            if column.not_a_test == "id" or names.names_an_id(column.name)
        ]
        export.load(candidates)
        wanted = set(map(_loose, ours.texts))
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
    """Where each of our ids is in the other file.

    Ids match as written. Failing that, leading zeros and letter case are let go, unless that makes two ids one.
    """
    keys = export.texts(link.key).mapped(as_id)
    index = {text: code for code, text in enumerate(keys.texts)}
    found = [index.get(text, BLANK) for text in ours.texts]
    loosely = 0
    if BLANK in found:
        theirs = _unambiguous(keys.texts)
        for key, code in _unambiguous(ours.texts).items():
            if found[code] == BLANK and key in theirs:
                found[code], loosely = theirs[key], loosely + 1
    if all(code == BLANK for code in found):
        raise InputError(
            f"No “{link.key}” of {export.name}, such as {quoted(keys.texts[:2])}, is among the results' “{link.to}”, "
            f"such as {quoted(ours.texts[:2])}. Check that the files are of the same patients, and use the same id."
        )
    matched = sum(code != BLANK for code in found)
    spare = len(keys.texts) - matched
    notice = Notice(
        "ids_matched",
        "info",
        {"ids": len(found), "spare": spare, "loosely": loosely},
        link.to,
        matched,
        file=export.name,
    )
    is_plain = matched == len(found) and not (spare or loosely)
    return Match(keys, ours.spread(found, BLANK, np.int32), () if is_plain else (notice,))


def _loose(text: str) -> str:
    return text.lstrip("0").casefold()


def _unambiguous(texts: Sequence[str]) -> dict[str, int]:
    keys = list(map(_loose, texts))
    counts = Counter(keys)
    return {key: code for code, key in enumerate(keys) if counts[key] == 1}


def _joined_rows(export: Export, link: Link, found: Match) -> Ints:
    """For each row of the table, its row in a file that has one for each id, or BLANK."""
    keys = found.keys
    first = first_positions(keys.codes, len(keys.texts))
    used = np.flatnonzero(np.isin(keys.codes, found.of_row[found.of_row != BLANK]))
    for name in export.names:
        codes = keys.codes if name == export.spelling(link.key) else export.texts(name).codes
        for position in used[codes[used] != codes[first[keys.codes[used]]]][:1]:
            rows = export.rows(np.array([first[keys.codes[position]], position]))
            raise InputError(
                f"{export.name} must have one row for each “{link.key}”, but rows {rows[0]} and {rows[1]} are both "
                f"of “{keys.at(position)}” and differ in “{name}”. Keep one, or make the rows by a visit's id."
            )
    return np.append(first, BLANK)[found.of_row]
