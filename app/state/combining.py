"""The thread's work in combining exports. It loads pandas, so the window imports it late."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from app.state import tasks
from app.state.diagnoses import as_several, may_be_several
from app.state.examples import EXAMPLES_FOLDER
from app.state.history import Inputs
from engine.cohort.outcome import known_outcomes
from engine.cohort.prices import read_prices
from engine.combining import proposals
from engine.combining.again import arranged, fits
from engine.combining.combine import combine
from engine.combining.export import Export, Exports, beside
from engine.combining.output import as_source, first_study, with_turnaround
from engine.files.tables import load_recipe
from engine.model.costs import Costs
from engine.model.messages import InputError, Progress, part_of
from engine.model.recipe import Recipe
from engine.model.study import ReportStyle, Study
from engine.model.table import ReadOptions
from engine.reading.source import load_source
from engine.reading.table import read_table

EXAMPLE = EXAMPLES_FOLDER / "export"
EXAMPLE_CODES = ("I21",)
EXAMPLE_HOURS = 6.0
EXAMPLE_COSTS = Costs(false_positive=600, false_negative=6000, defer_positive=600, defer_negative=300)
EXAMPLE_STYLE = ReportStyle(
    title="Myocardial infarction (simulated export)",
    data_note="The patients are simulated, and the prices and costs are made up.",
)


def begin(path: Path, sheet: str | None, saved: Recipe | None, progress: Progress) -> tuple[Exports, Recipe, bool]:
    """A first proposal, and whether the saved recipe suits the file."""
    is_known = saved is not None and fits(saved, path)
    reading = saved.reading if saved and is_known else ReadOptions()
    return *proposals.propose(Export(path, replace(reading, sheet=sheet), progress)), is_known


def saved_recipe(path: Path, progress: Progress) -> Recipe:
    return load_recipe(path)


def by_recipe(
    saved: Recipe, paths: Sequence[Path], exports: Exports, recipe: Recipe, progress: Progress
) -> tuple[Exports, Recipe]:
    """The plan that a saved recipe makes of the open results and these other files."""
    reading = replace(saved.reading, sheet=recipe.reading.sheet)
    results = exports.results if reading == recipe.reading else Export(exports.results.path, reading, progress)
    return arranged(replace(saved, reading=reading), results, [Export(path, beside(reading)) for path in paths])


def finish(exports: Exports, recipe: Recipe, progress: Progress) -> Inputs:
    """Combine the exports, and give the table with the study that they suggest."""
    if recipe.diagnoses and not (recipe.diagnoses.positive or recipe.diagnoses.named):
        raise InputError("Type or tick the codes that count as positive, or name several diagnoses.")
    combined = combine(exports, recipe, part_of(progress, 0, 0.4))
    source = as_source(combined, exports, part_of(progress, 0.4, 0.5))
    table = read_table(source, ReadOptions(), part_of(progress, 0.5, 0.9))
    study = first_study(combined, exports, table)
    if recipe.diagnoses and recipe.diagnoses.named and may_be_several(known_outcomes(table.column(study.outcome))):
        study = as_several(study, table.column(study.outcome))
    return tasks.suited(Inputs(source, table, study))


def begin_example(progress: Progress) -> tuple[Exports, Recipe]:
    """The plan of the example export, with its steps filled in."""
    plan = proposals.propose(Export(EXAMPLE / "results.csv"))
    plan = proposals.with_visits(*plan, Export(EXAMPLE / "visits.csv"), progress)
    exports, recipe = proposals.with_diagnoses(*plan, Export(EXAMPLE / "diagnoses.csv"), progress)
    diagnoses = recipe.diagnoses and replace(recipe.diagnoses, positive=EXAMPLE_CODES, absent="unknown")
    return exports, replace(recipe, within=EXAMPLE_HOURS, diagnoses=diagnoses)


def with_example_costs(study: Study) -> Study:
    """So that the example is ready to run, whichever tests and repeats were kept."""
    by_code = {price.test: price for price in read_prices(load_source(EXAMPLE / "prices.csv"))}
    labels = study.review.labels
    prices = [
        replace(by_code[code], test=price.test)
        for price in study.prices
        if (code := labels[price.test].code) in by_code
    ]
    review = replace(study.review, style=EXAMPLE_STYLE)
    costs = None if study.cost_matrix else EXAMPLE_COSTS
    return replace(study, costs=costs, prices=with_turnaround(prices, study.prices), review=review)
