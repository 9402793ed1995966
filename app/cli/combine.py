"""`triwise combine`."""

import math
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from app.cli.arguments import read_options
from app.cli.commands import print_notices
from app.cli.console import ProgressLines, print_blocks, print_json
from app.state.paths import reachable
from engine.combining import proposals
from engine.combining.again import arranged
from engine.combining.combine import combine
from engine.combining.export import Export, Exports, beside
from engine.combining.proposals import Plan
from engine.combining.results import read_results
from engine.files.atomic import refuse_overwriting
from engine.files.tables import combined_record, load_recipe, write_combined
from engine.model.messages import Answer, InputError, Notice, Progress, part_of
from engine.model.recipe import CodeNames, Diagnoses, KeptTest, Recipe
from engine.model.table import ReadOptions
from engine.presentation.blocks import Text
from engine.presentation.combining import size_text, tests_grid
from engine.reading.values.ids import is_id_name

READING = ("sheet", "header_row", "encoding", "decimal_mark")
CHOICES = (
    "id",
    "test",
    "value",
    "unit",
    "time",
    "take",
    "start",
    "opens",
    "keep",
    "code",
)  # a saved recipe makes these
# These answer questions, and so may be given beside a saved recipe too.
ANSWERS = ("results_if", "split_by", "ignore", "ties", "time_format", "time_zone", "within", "test_unit", "factor")
DIAGNOSES_ANSWERS = ("positive_code", "diagnosis", "diagnoses_if", "no_diagnosis")
NEEDS = (("diagnoses", "code"), ("code", "diagnoses"))


def run_combine(flags: Namespace) -> None:
    """Run `triwise combine`."""
    dictionary = reachable(Path(flags.test_names[0])) if flags.test_names else None
    others = [path for path in (*flags.join, dictionary, flags.diagnoses) if path]
    if flags.out:
        refuse_overwriting(flags.out, [flags.table, flags.recipe, *others])
    progress = ProgressLines()
    if flags.recipe:
        exports, recipe = _as_saved(flags, others)
    else:
        exports, recipe = _as_flagged(flags, dictionary, part_of(progress, 0, 0.7))
    combined = combine(exports, recipe, part_of(progress, 0 if flags.recipe else 0.7, 0.9))
    combined.check()
    if flags.out:
        write_combined(combined, flags.out, part_of(progress, 0.9, 1))
    notices = [notice for notice in combined.notices if notice.code != "unfit_columns"]
    key = next(iter(combined.columns))
    may_pass_for_a_test = combined.columns[key].at(0).isdigit() and not is_id_name(key)
    if unfit := (*[key] * may_pass_for_a_test, *combined.unfit):
        notices.append(Notice("ignore_in_analyse", "info", {"columns": unfit}))
    print_notices(notices)
    if flags.json:
        print_json(combined_record(combined, notices))
    else:
        ending = f"Wrote {flags.out.name}." if flags.out else "Nothing was written; name a file with --out."
        print_blocks([tests_grid(combined), Text(f"{size_text(combined)} {ending}")])


def _flag(name: str) -> str:
    return "--from" if name == "opens" else f"--{name.replace('_', '-')}"


def _reading(flags: Namespace, saved: ReadOptions) -> ReadOptions:
    given = read_options(flags)
    return replace(saved, **{name: getattr(given, name) for name in READING if getattr(given, name) is not None})


def _with_answers(recipe: Recipe, flags: Namespace, names: tuple[str, ...]) -> Recipe:
    for name in names:
        given = getattr(flags, name) or []
        for values in given if isinstance(given, list) else [given]:
            answer = Answer("", _flag(name), tuple(values) if isinstance(values, list) else (values,))
            recipe = proposals.with_answer(recipe, answer)
    return recipe


def _as_saved(flags: Namespace, others: list[Path]) -> Plan:
    for name in CHOICES:
        if getattr(flags, name) is not None:
            raise InputError(f"The recipe makes that choice. Give it only the files, and leave out {_flag(name)}.")
    recipe = _with_answers(load_recipe(flags.recipe), flags, (*ANSWERS, *DIAGNOSES_ANSWERS))
    reading = _reading(flags, recipe.reading)
    return arranged(recipe, Export(flags.table, reading), [Export(path, beside(reading)) for path in others])


def _as_flagged(flags: Namespace, dictionary: Path | None, progress: Progress) -> Plan:
    for name, needed in NEEDS:
        if getattr(flags, name) is not None and getattr(flags, needed) is None:
            raise InputError(f"{_flag(name)} also needs {_flag(needed)}.")
    if flags.diagnoses and not (flags.positive_code or flags.diagnosis):
        raise InputError("--diagnoses also needs --positive-code, or --diagnosis for each of several.")
    reading = read_options(flags)
    results = Export(flags.table, reading)
    if not (flags.id and flags.test and flags.value):
        guess = proposals.propose(results)[1]
        raise InputError(
            "Name the columns with --id, --test and --value, perhaps as: "
            f'--id "{guess.id}" --test "{guess.test}" --value "{guess.value}"'
        )
    # Every file is opened before the long one is read, so that a slip is told at once.
    joins = tuple(Export(path, beside(reading)) for path in flags.join)
    names = Export(dictionary, beside(reading)) if dictionary else None
    diagnoses = Export(flags.diagnoses, beside(reading)) if flags.diagnoses else None
    codes = [diagnoses.spelling(name, "--code") for name in flags.code] if diagnoses else []
    for name in flags.ignore or ():
        if not any(export.has(name) for export in (*joins, diagnoses) if export):
            results.spelling(name, "--ignore")
    recipe = _with_answers(_named_columns(flags, results, names), flags, ANSWERS)
    exports, recipe = proposals.recognise(Exports(results, names=names), recipe)
    recipe = proposals.with_start(replace(exports, joins=joins), recipe)
    if recipe.start and not flags.start:
        if recipe.within is None and recipe.opens is None:  # then it only helps to place results in visits
            recipe = replace(recipe, opens=-math.inf)
        else:
            exports = replace(exports, recognised=(*exports.recognised, recipe.start))
    recipe = proposals.with_id_columns(results, recipe)
    read_results(results, recipe, progress)
    progress = part_of(progress, 1, 1)
    for other in joins:
        exports, recipe = proposals.with_join(exports, recipe, other, progress)
    if diagnoses:
        link = proposals.link_to(exports, recipe, diagnoses, progress)
        recipe = replace(recipe, diagnoses=Diagnoses(link, codes[0], more_codes=tuple(codes[1:])))
    return proposals.recognise(replace(exports, diagnoses=diagnoses), _with_answers(recipe, flags, DIAGNOSES_ANSWERS))


def _named_columns(flags: Namespace, results: Export, names: Export | None) -> Recipe:
    values = [results.spelling(name, "--value") for name in dict.fromkeys(flags.value)]
    times = [results.spelling(name, "--time") for name in dict.fromkeys(flags.time or ())]
    if len(values) > 2 or len(times) > 2:
        raise InputError("Give --value and --time at most twice each: a number and its words, a date and its time.")
    times.sort(key=lambda name: name not in results.dates)
    return Recipe(
        id=flags.id,
        test=flags.test,
        value=values[0],
        worded="".join(values[1:]),
        unit=flags.unit or "",
        time="".join(times[:1]),
        clocks=tuple((times[0], clock) for clock in times[1:]),
        take=tuple(dict.fromkeys(flags.take or ["first"])),
        start=flags.start or "",
        opens=flags.opens,
        tests=tuple(map(KeptTest, flags.keep)) if flags.keep else None,
        names=CodeNames(*(names.spelling(name, "--test-names") for name in flags.test_names[1:])) if names else None,
        reading=results.options,
    )
