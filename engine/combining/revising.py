"""Changes to a recipe that bear on its other parts."""

from dataclasses import replace
from typing import Any

from engine.combining import proposals
from engine.combining.combine import Exports
from engine.combining.export import Export, beside
from engine.model.messages import Progress
from engine.model.recipe import Recipe
from engine.model.table import ReadOptions

_ROLES = ("id", "patient", "test", "value", "unit", "time")


def with_column(role: str, name: str, exports: Exports, recipe: Recipe, progress: Progress) -> tuple[Exports, Recipe]:
    """A column has one role, so the role that had it gets this one's, or none."""
    names: dict[str, Any] = {other: getattr(recipe, other) for other in _ROLES}
    for other in _ROLES if role in _ROLES and name else ():
        if names[other] == name:
            names[other] = names[role] if other in ("id", "test", "value") else ""
    names[role] = name
    new = replace(recipe, **names)
    if not (new.id and new.test and new.value):  # an optional role cannot take a required one's column
        return exports, recipe
    if not new.time:
        new = replace(new, start="", within=None)
    if new.test != recipe.test:
        exports, new = proposals.with_own_labels(replace(exports, names=None), replace(new, tests=None, units=()))
    if new.unit != recipe.unit:
        new = replace(new, units=())
    return _relinked(exports, new, progress) if new.id != recipe.id else (exports, new)


def _relinked(exports: Exports, recipe: Recipe, progress: Progress) -> tuple[Exports, Recipe]:
    found = replace(exports, joins=()), replace(proposals.with_own_columns(exports.results, recipe), joins=())
    for other in exports.joins:
        found = proposals.with_join(*found, other, progress)
    if exports.diagnoses and recipe.diagnoses:
        link = proposals.link_to(*found, exports.diagnoses, progress)
        return found[0], replace(found[1], diagnoses=replace(recipe.diagnoses, link=link))
    return found


def with_reading(reading: ReadOptions, exports: Exports, recipe: Recipe, progress: Progress) -> tuple[Exports, Recipe]:
    """Another encoding may change the columns' names, in which case they are proposed anew."""
    results = Export(exports.results.path, reading, progress)
    if results.names != exports.results.names:
        return proposals.propose(results)

    def again(other: Export) -> Export:
        return results if other is exports.results else Export(other.path, beside(reading, other.options.sheet))

    names, diagnoses = (other and again(other) for other in (exports.names, exports.diagnoses))
    return Exports(results, tuple(map(again, exports.joins)), names, diagnoses), replace(recipe, reading=reading)


def without_last_join(exports: Exports, recipe: Recipe) -> tuple[Exports, Recipe]:
    exports = replace(exports, joins=exports.joins[:-1])
    start = recipe.start if recipe.start in start_columns(exports, recipe) else ""
    patient = recipe.patient if any(own.has(recipe.patient) for own in (exports.results, *exports.joins)) else ""
    return exports, replace(recipe, joins=recipe.joins[:-1], start=start, patient=patient)


def start_columns(exports: Exports, recipe: Recipe) -> list[str]:
    """Those at which a window might start."""
    dates = (name for export in (*exports.joins, exports.results) for name in proposals.date_columns(export))
    return [name for name in dict.fromkeys(dates) if name not in (recipe.time, recipe.ordered, recipe.reported)]
