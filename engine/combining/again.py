"""Combining a later export by a saved recipe."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from engine.combining.combine import combine
from engine.combining.export import Export, Exports, beside
from engine.combining.output import as_source
from engine.combining.proposals import recognise
from engine.model.messages import InputError, Notice, OpenQuestions, Progress, no_progress, part_of
from engine.model.recipe import Link, Recipe
from engine.model.table import Source
from engine.reading.notes import quoted


def fits(recipe: Recipe, path: Path) -> bool:
    """Whether this is a file of results such as the recipe was made for."""
    try:
        return Export(path, recipe.reading).has(recipe.id, recipe.test, recipe.value)
    except InputError:
        return False


def combine_again(
    recipe: Recipe, paths: Sequence[Path], progress: Progress = no_progress
) -> tuple[Source, tuple[Notice, ...]]:
    """The table that the recipe makes of these files, which may come in any order. Only the results are required."""
    results = next((path for path in paths if fits(recipe, path)), paths[0])
    others = [Export(path, beside(recipe.reading)) for path in paths if path != results]
    exports, recipe = arranged(recipe, Export(results, recipe.reading), others)
    combined = combine(exports, recipe, part_of(progress, 0, 0.9))
    try:
        return as_source(combined, exports, part_of(progress, 0.9, 1)), combined.notices
    except OpenQuestions as questions:
        raise InputError(
            f"{questions} The recipe does not say. Make the table first, with File > Combine exports or with "
            "triwise combine --recipe, where you can answer."
        ) from None


def arranged(recipe: Recipe, results: Export, others: Sequence[Export]) -> tuple[Exports, Recipe]:
    """The saved recipe's plan for these files.

    Each file gets the part whose columns it has, and the recipe loses the parts that have no file. A column that the
    earlier export lacked is used if it is recognised.
    """
    links = [*recipe.joins, *([recipe.diagnoses.link] if recipe.diagnoses else [])]
    given: dict[Link, Export] = {}
    names = results if recipe.names and results.has(recipe.names.key, recipe.names.label) else None
    for export in others:
        link = max(
            (link for link in links if link not in given), key=lambda link: _likeness(link, export), default=None
        )
        if link and _likeness(link, export) > 0.5:
            given[link] = export
        elif recipe.names and export.has(recipe.names.key, recipe.names.label):
            names = export
        else:
            raise InputError(f"{export.name} has the columns of none of the files that the recipe was made from.")
    for link in recipe.joins:
        if link not in given and recipe.start in link.columns and not results.has(recipe.start):
            raise InputError(
                f"The window of time starts at “{recipe.start}”, so the recipe also needs the file with the columns "
                f"{quoted(link.columns)}. Combine it with the results.",
                "--join",
            )
    joins = tuple(link for link in recipe.joins if link in given)
    diagnoses = given.get(recipe.diagnoses.link) if recipe.diagnoses else None
    recipe = replace(recipe, joins=joins, diagnoses=recipe.diagnoses if diagnoses else None)
    return recognise(Exports(results, tuple(given[link] for link in joins), names, diagnoses), recipe)


def _likeness(link: Link, export: Export) -> float:
    shared = sum(map(export.has, link.columns))
    return export.has(link.key) * shared / max(len(link.columns), len(export.names))
