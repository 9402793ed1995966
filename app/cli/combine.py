"""`triwise combine`."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from app.cli.commands import print_notices
from app.cli.console import ProgressLines, print_blocks, print_json
from app.state.paths import reachable
from engine.combining import proposals
from engine.combining.again import arranged
from engine.combining.combine import Exports, combine, load_results
from engine.combining.export import Export, beside
from engine.files.atomic import refuse_overwriting
from engine.files.combined import combined_record, load_recipe, write_combined
from engine.model.messages import InputError, Notice, Progress, part_of
from engine.model.recipe import CodeNames, Diagnoses, KeptTest, Recipe, UnitChoice
from engine.model.table import ReadOptions
from engine.presentation.blocks import Text
from engine.presentation.combining import size_text, tests_grid
from engine.reading.values.cells import parse_amount
from engine.reading.values.ids import is_id_name

READING = ("sheet", "header_row", "encoding", "decimal_mark")
CHOICES = ("id", "test", "value", "unit", "time", "take", "start", "within", "keep", "test_unit", "factor", "code")
NEEDS = (
    ("within", "start"),
    ("start", "time"),
    ("diagnoses", "code"),
    ("diagnoses", "positive_code"),
    ("code", "diagnoses"),
    ("positive_code", "diagnoses"),
)


def run_combine(flags: Namespace) -> None:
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
    notices = [*combined.notices, *([] if flags.recipe else _unused_columns(exports.results, recipe))]
    key = next(iter(combined.columns))
    may_pass_for_a_test = combined.columns[key].at(0).isdigit() and not is_id_name(key)
    if unfit := (*[key] * may_pass_for_a_test, *combined.unfit):
        notices.append(Notice("ignore_in_analyse", "warning", {"columns": unfit}))
    print_notices(notices)
    if flags.json:
        print_json(combined_record(combined, notices))
    else:
        ending = f"Wrote {flags.out.name}." if flags.out else "Nothing was written; name a file with --out."
        print_blocks([tests_grid(combined), Text(f"{size_text(combined)} {ending}")])


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _reading(flags: Namespace, saved: ReadOptions) -> ReadOptions:
    return replace(saved, **{name: getattr(flags, name) for name in READING if getattr(flags, name) is not None})


def _as_saved(flags: Namespace, others: list[Path]) -> tuple[Exports, Recipe]:
    for name in (*CHOICES, "positive_code"):
        if getattr(flags, name) is not None:
            raise InputError(f"The recipe makes every choice. Give it only the files, and leave out {_flag(name)}.")
    recipe = load_recipe(flags.recipe)
    reading = _reading(flags, recipe.reading)
    return arranged(recipe, Export(flags.table, reading), [Export(path, beside(reading)) for path in others])


def _as_flagged(flags: Namespace, dictionary: Path | None, progress: Progress) -> tuple[Exports, Recipe]:
    for name, needed in NEEDS:
        if getattr(flags, name) is not None and getattr(flags, needed) is None:
            raise InputError(f"{_flag(name)} also needs {_flag(needed)}.")
    reading = _reading(flags, ReadOptions())
    results = Export(flags.table, reading)
    if not (flags.id and flags.test and flags.value):
        guess = proposals.propose(results)[1]
        raise InputError(
            "Name the columns with --id, --test and --value, perhaps as: "
            f'--id "{guess.id}" --test "{guess.test}" --value "{guess.value}"'
        )
    # Every file is opened before the long one is read, so that a slip is told at once.
    joins = [Export(path, beside(reading)) for path in flags.join]
    names = Export(dictionary, beside(reading)) if dictionary else None
    diagnoses = Export(flags.diagnoses, beside(reading)) if flags.diagnoses else None
    code = diagnoses.own(flags.code, "--code") if diagnoses else ""
    recipe = Recipe(
        id=flags.id,
        test=flags.test,
        value=flags.value,
        unit=flags.unit or "",
        time=flags.time or "",
        take=tuple(dict.fromkeys(flags.take or ["first"])),
        start=flags.start or "",
        within=flags.within,
        tests=tuple(map(KeptTest, flags.keep)) if flags.keep else None,
        units=_units(flags),
        names=CodeNames(*(names.own(name, "--test-names") for name in flags.test_names[1:])) if names else None,
        reading=reading,
    )
    exports, recipe = Exports(results, names=names), proposals.with_own_columns(results, recipe)
    load_results(results, recipe, progress)
    progress = part_of(progress, 1, 1)
    for other in joins:
        exports, recipe = proposals.with_join(exports, recipe, other, progress)
    if diagnoses:
        link = proposals.link_to(exports, recipe, diagnoses, progress)
        recipe = replace(recipe, diagnoses=Diagnoses(link, code, tuple(flags.positive_code)))
    return replace(exports, diagnoses=diagnoses), recipe


def _units(flags: Namespace) -> tuple[UnitChoice, ...]:
    choices = {test: UnitChoice(test, unit, drop_others=True) for test, unit in flags.test_unit or ()}
    for test, unit, factor in flags.factor or ():
        choice = choices.get(test, UnitChoice(test))
        try:
            choices[test] = replace(choice, factors=(*choice.factors, (unit, parse_amount(factor))))
        except InputError as error:
            raise InputError(str(error), "--factor") from None
    return tuple(choices.values())


def _unused_columns(export: Export, recipe: Recipe) -> list[Notice]:
    guess = proposals.propose(export)[1]
    unused = [role for role in ("unit", "time") if getattr(guess, role) and not getattr(recipe, role)]
    return [Notice("other_column_unused", "warning", {"role": role}, getattr(guess, role)) for role in unused]
