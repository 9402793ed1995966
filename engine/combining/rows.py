"""The table's rows, with what is known of each apart from its results: the id, the patient, and the joined columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from engine.combining import column_names as names
from engine.combining.export import Export
from engine.combining.links import joined_rows, match
from engine.combining.results import Results
from engine.combining.texts import BLANK, Texts, as_id, first_positions
from engine.model.arrays import Ints
from engine.model.messages import InputError, Notice, Progress
from engine.model.recipe import Link, Recipe
from engine.model.table import ColumnChoice, matching
from engine.reading.notes import ColumnNotes
from engine.reading.values.parsed import parse_column


@dataclass(eq=False)
class Rows:
    """A row for each id of the results. Only `results_of` is as long as the export."""

    results_of: Ints  # each result's row, or BLANK
    columns: dict[str, Texts]  # the id first
    notices: list[Notice] = field(default_factory=list)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def ids(self, name: str) -> Texts:
        if (own := matching(name, self.columns)) is None:
            raise InputError(f"Neither the results nor a joined file has a column “{name}” with one value for each id.")
        return self.columns[own].mapped(as_id)

    def links(self) -> dict[str, Texts]:
        """The columns by which another file may be linked."""
        wanted = [name for at, name in enumerate(self.columns) if not at or names.names_patients(name)]
        return {name: self.ids(name) for name in wanted}

    def keep(self, kept: Ints) -> None:
        moved_to = np.full(len(self) + 1, BLANK, dtype=np.int32)
        moved_to[kept] = np.arange(len(kept))
        self.results_of = moved_to[self.results_of]
        self.columns = {name: column.take(kept) for name, column in self.columns.items()}


def make_rows(export: Export, results: Results, recipe: Recipe, joins: Sequence[Export], progress: Progress) -> Rows:
    ids = results.ids
    rows = Rows(ids.codes, {export.own(recipe.id): Texts(np.arange(len(ids.texts), dtype=np.int32), ids.texts)})
    tested = np.zeros(len(rows), dtype=bool)
    for series in results.series:
        tested[ids.codes[series.positions]] = True
    if not tested.all():  # such as a closing line that counts the rows
        rows.keep(np.flatnonzero(tested))
    if recipe.patient and export.has(recipe.patient):
        rows.columns.setdefault(export.own(recipe.patient), _patients(export, recipe, rows))
    _carry(export, recipe, rows)
    for other, link in zip(joins, recipe.joins, strict=True):
        other.load(other.names, (), progress)
        _join(other, link, rows)
    return rows


def _patients(export: Export, recipe: Recipe, rows: Rows) -> Texts:
    patients = export.texts(recipe.patient).mapped(as_id)
    first, differing = _one_for_each(patients, np.where(patients.codes == BLANK, BLANK, rows.results_of), len(rows))
    for position in differing[:1]:
        numbers = export.rows(np.array([first[rows.results_of[position]], position]))
        raise InputError(
            f"{export.name}, rows {numbers[0]} and {numbers[1]} have the same “{recipe.id}” but another "
            f"“{recipe.patient}”, so two patients' results would be mixed. Choose an id that no two patients share.",
            "--id",
        )
    return patients.take(first)


def _one_for_each(column: Texts, row_of: Ints, count: int) -> tuple[Ints, Ints]:
    """The position of each row's first cell, and those of the cells that differ from it."""
    first = first_positions(row_of, count)
    return first, np.flatnonzero((row_of != BLANK) & (column.codes != column.codes[first][row_of]))


def _carry(export: Export, recipe: Recipe, rows: Rows) -> None:
    for name in (export.own(name) for name in recipe.carried if export.has(name)):
        column = export.texts(name)
        first, differing = _one_for_each(column, rows.results_of, len(rows))
        if len(differing):
            rows.notices.append(Notice("not_carried", "warning", {"id": recipe.id}, name, file=export.name))
        else:
            rows.columns.setdefault(name, _with_points(export, name, column).take(first))


def _join(export: Export, link: Link, rows: Rows) -> None:
    found = match(export, link, rows.ids(link.to))
    positions = joined_rows(export, link, found)
    rows.notices += found.notices
    if absent := int(np.count_nonzero(positions == BLANK)):
        rows.notices.append(Notice("absent_from_join", "warning", count=absent, file=export.name))
    for name in export.names:
        if name == export.own(link.key):
            continue
        column = _with_points(export, name, export.texts(name)).take(positions)
        if (own := matching(name, rows.columns)) is None:
            rows.columns[name] = column
        elif not (names.names_an_id(name) or _agree(rows.columns[own], column)):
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
