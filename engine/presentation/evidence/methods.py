"""What was run, on whom and with which inputs: enough to judge the study and to repeat it."""

from collections.abc import Collection, Iterable
from dataclasses import asdict, replace
from itertools import compress

from engine.analysis import sampling
from engine.cohort.build import NOT_ELIGIBLE, NOT_VERIFIED
from engine.cohort.doubts import doubt_text
from engine.learners.registry import METHODS, SEARCHED
from engine.model.analysis import Analysis
from engine.model.cohort import FEWEST_SHOWN
from engine.model.costs import COST_NAMES, REFER
from engine.model.protocol import Origin
from engine.model.table import name_key, number_text
from engine.presentation import words
from engine.presentation.blocks import Block, Bullets, Grid, Heading, Text
from engine.presentation.notices import merge_notices, summary
from engine.presentation.notices.study import ANSWERS
from engine.presentation.protocol.card import sentences
from engine.presentation.protocol.conditions import by_name, names_of
from engine.presentation.words import counted, label, listed
from engine.validation.floors import floor_name, recommended_floors

SMOOTHING = " The search leaned on a risk model of all the tests, which is no part of the protocol."


def method_texts(analysis: Analysis) -> tuple[Text, ...]:
    """The paragraphs that say how this study was costed, learned and validated."""
    study, cohort = analysis.study, analysis.cohort
    people = cohort.people[0]
    rows = f" in {counted(len(cohort), 'row')}," if people < len(cohort) else ""
    patients = (
        f"The study covers {counted(people, 'past patient')}{rows} and {counted(len(cohort.tests), 'test')}. "
        "A patient pays for the tests on their own path, each once even if its result is missing."
    )
    method = study.review.pick or study.method
    learned = METHODS[method].description + (SMOOTHING if method in SEARCHED else "")
    if analysis.recommended.origin is Origin.PICKED_LAYER:
        learned += f" In its place, layer {study.review.layer} of the layer method was picked by hand."
    if analysis.recommended.is_corrected:
        learned += (
            " The protocol in this report is an edit or a kept version. Its errors on these patients were raised by "
            "the optimism of the protocol that it came from. That does not allow for any tuning by hand."
        )
    elif analysis.recommended.origin is Origin.EDITED:
        learned += " The protocol in this report was then changed or chosen by hand, so its figures are not held out."
    elif analysis.shown_version and not analysis.held_out:
        learned += " The protocol in this report is instead a kept version, which was only scored on these patients."
    elif not sampling.is_long(cohort):
        learned += " The printed protocol was learned from all the patients."
    return tuple(
        map(
            Text,
            (patients, *_verdicts(analysis), learned, *_sampling(analysis), *_gaps(analysis), _validation(analysis)),
        )
    )


def _verdicts(analysis: Analysis) -> list[str]:
    if analysis.differential.is_two_sided:
        return []
    text = (
        "A verdict names the diagnoses that stay open, and a referral leaves them all open. A patient is missed if "
        "the verdict excludes the illness that they have, even if it names another."
    )
    if normal := analysis.differential.guarded:
        text += f" A false alarm is a verdict that excludes “{normal}” for a patient who has no illness."
    return [text]


def _sampling(analysis: Analysis) -> list[str]:
    texts = []
    if sampling.is_long(analysis.cohort):
        texts.append(
            f"Each method was learned from at most {sampling.MOST_ROWS:,} rows of each outcome, weighted to stand for "
            "the rest, and was then run on all the patients."
        )
    if sampling.is_wide(analysis.cohort):
        texts.append(
            f"The methods chose among the {sampling.most_tests(analysis.cohort):,} tests that say most, alone or for "
            "their price, and those that the rules need. These were picked anew in each training fold."
        )
    return texts


def _gaps(analysis: Analysis) -> list[str]:
    texts = []
    if analysis.cohort.estimated:
        texts.append(
            "Results that were not ordered were imputed from the other tests and the outcome, by chained equations, "
            "anew in each training fold. Held-out patients drew on the recorded results of their own fold. The "
            f"intervals take in the spread of {len(analysis.redrawn)} further imputations. All this assumes that "
            "ordering depended only on what was recorded. Current practice is scored on results as recorded."
        )
    if analysis.cohort.weight is not None:
        texts.append(
            "Patients with a firm diagnosis were weighted by the inverse of their chance of getting one, which a "
            "random forest learned from the results, anew in each training fold."
        )
    return texts


def _validation(analysis: Analysis) -> str:
    intervals = (
        "Shares have exact binomial 95% intervals, and costs and paired differences have normal ones corrected for "
        "skew. Both count patients, not rows."
    )
    if not analysis.study.folds:
        return f"No validation was run: every figure is of the patients from whom the protocol was learned. {intervals}"
    together = " All rows of one patient stayed in one fold." if analysis.cohort.person is not None else ""
    described = (
        "Money, tests, time and the number given each verdict are the printed protocol's own. Its errors are raised by "
        "as much as the folds' protocols did worse on held-out patients than on their own, and the intervals are "
        "widened for that correction."
        if analysis.results[analysis.study.method].as_printed
        else "The figures are those of the folds' protocols, and describe the procedure rather than the printed one."
    )
    return (
        f"Held-out figures come from stratified {analysis.study.folds}-fold cross-validation, with the same folds for "
        f"every method.{together} Bands, order, points, cut-offs, the layer and the choice of method were learned "
        f"anew in each fold. {described} {intervals}"
    )


def flow_grid(analysis: Analysis) -> Grid:
    """The counts from the file's rows to the patients analysed. Those few whom a condition left out stay hidden."""
    (whole, total), *parts = analysis.cohort.flow or [("Patients analysed", len(analysis.cohort))]
    few = {name: count for name, count in parts if name in (NOT_ELIGIBLE, NOT_VERIFIED) and count < FEWEST_SHOWN}
    rest = total - sum(few.values())
    rows = (
        (whole, f"{rest + len(few):,} to {rest + len(few) * (FEWEST_SHOWN - 1):,}" if few else f"{total:,}"),
        *((name, f"under {FEWEST_SHOWN}" if name in few else f"{count:,}") for name, count in parts),
    )
    return Grid("From rows to patients", (label(""), Heading("Count")), rows, marked=len(rows) - 1)


def notices_list(analysis: Analysis, on_paper: bool, said: Collection[str] = ()) -> tuple[Block, ...]:
    """The analysis's notices as a list. On paper no cell is quoted, as it might hold a name."""
    groups = merge_notices(
        notice
        for notice in analysis.all_notices
        if summary(notice) not in said and not (on_paper and notice.code == "answered")
        if not (on_paper and notice.code in ("not_eligible", "not_verified") and notice.count < FEWEST_SHOWN)
    )
    items = (f"{'Warning: ' * (g.severity == 'warning')}{g.summary if on_paper else g.message}" for g in groups)
    return (Bullets("Notices", tuple(items)),) if groups else ()


def answers_grid(analysis: Analysis) -> tuple[Grid, ...]:
    """Each doubt about the data that the user settled, and how. It quotes no result."""
    study, rows = analysis.study, []
    declared = {name_key(choice.name) for choice in study.reading.columns if choice.missing_codes}
    for notice in analysis.cohort.notices:
        if notice.code == "answered":
            doubt = doubt_text(str(notice.values["doubt"]), notice.column, notice.count, notice.values)
            rows.append((doubt, ANSWERS[str(notice.values["answer"])]))
        elif notice.code == "declared_missing" and name_key(notice.column) in declared:
            doubt = f"Does “{notice.column}” hold slips, or codes for a missing result?"
            rows.append((doubt, f"Yes. They were read as missing, in {counted(notice.count, 'cell')}."))
    if practice := study.review.practice_column:
        meanings = {"Ruled in": practice.rule_in, "Referred": practice.refer, "Ruled out": practice.rule_out}
        stated = " ".join(f"{meaning}: {listed(values, 'or')}." for meaning, values in meanings.items() if values)
        if not analysis.differential.is_two_sided:
            stated += " Any other value names its verdict." if stated else "Each names its verdict."
        rows.append((f"What do the values of “{practice.column}” mean?", stated))
    return (Grid("Questions about the data", (label("Doubt"), label("Answer")), tuple(rows)),) if rows else ()


def inputs_grid(analysis: Analysis) -> Grid:
    """The inputs that are needed to repeat the analysis."""
    study, reading, rules = analysis.study, analysis.reading, analysis.cohort.tariff.rules
    options = study.layer_options
    entries = {
        "File": analysis.file_name,
        "SHA-256": analysis.sha256,
        "Sheet": reading.sheet,
        "Header row": reading.header_row,
        "Encoding": reading.encoding,
        "Decimal mark": {".": "point", ",": "comma"}.get(reading.decimal_mark or ""),
        "Columns with reading choices": ", ".join(choice.name for choice in study.reading.columns),
        "Outcome": f"{study.outcome} is {words.outcome_meaning(analysis)}",
        **{
            f"Cost of {COST_NAMES[k]}": number_text(cost)
            for k, cost in (asdict(study.costs) if study.costs else {}).items()
            if cost is not None
        },
        "Ignored": ", ".join(study.ignore),
        "Included after all": ", ".join(study.include),
        "Confirmed as real tests": ", ".join(study.confirmed),
        "Verified if": study.verified_if,
        "Past blanks": any(test.missing for test in analysis.cohort.tests)
        and "; ".join([study.past_blanks, *(f"{test}: {meaning}" for test, meaning in study.blanks_by_test.items())]),
        "Patient id": analysis.ids and analysis.ids.name,
        "Own bands": "; ".join(f"{test} at {', '.join(map(number_text, cuts))}" for test, cuts in study.cuts.items()),
        "Derived tests": "; ".join(f"{test.name} = {test.formula}" for test in study.derived),
        "Already known, so free": ", ".join(rules.known),
        "Required first": ", ".join(rules.first),
        "Order rules": "; ".join(f"{later} only after {earlier}" for later, earlier in rules.after),
        "Cost of an hour's wait": study.waiting_cost and number_text(study.waiting_cost),
        "Directions": "; ".join(f"{test}: {way}" for test, way in study.directions.items()),
        "Rule in if": "; ".join(study.rule_in_if),
        "Never rule out if": "; ".join(study.never_rule_out_if),
        "Never exclude": "; ".join(f"{name} if {condition}" for name, condition in study.never_exclude_if),
        "No result": analysis.cohort.safeguards.no_result.replace("_", " "),
        "Most tests": study.max_tests,
        "Only for": study.only_if,
        "Floors": "; ".join(
            f"{floor_name(check)} {'≥' if check.floor.startswith('min') else '≤'} {number_text(check.limit)}"
            for check in recommended_floors(analysis)
        ),
        "Run": f"method {study.method}, {study.folds} folds, seed {study.seed}",
        "Layer method": analysis.layering
        and f"penalty {'on' if options.penalty else 'off'}; pruned at p < {options.max_p:g} and V ≥ {options.min_v:g}",
        "Triwise version": analysis.version,
    }
    rows = tuple((name, str(value)) for name, value in entries.items() if value)
    return Grid("Inputs needed to repeat this analysis", (label("Input"), label("Value")), rows)


def matrix_grid(analysis: Analysis) -> tuple[Grid, ...]:
    """The cost matrix, if the study has one, with what a referral was taken to cost if it has no such row."""
    costs, differential = analysis.study.verdict_costs, analysis.differential
    if differential.is_two_sided:
        return ()
    money = _exact_money(costs.matrix.flat)
    rows = [(verdict, *map(money, row)) for verdict, row in zip(differential.verdicts, costs.matrix, strict=True)]
    rows.append(rows.pop(REFER))
    note = "The cost of giving the verdict of a row to a patient who has the diagnosis of a column."
    note += " A referral was given no cost, so only a safeguard refers, at the cost shown." * (
        not costs.prices_referral
    )
    headings = (label("Verdict"), *map(Heading, differential.diagnoses))
    return (Grid(words.Money.of(analysis).axis("Cost matrix"), headings, tuple(rows), note),)


def _exact_money(amounts: Iterable[float]) -> words.Money:
    """With as many decimals as any of these was typed with."""
    return words.Money(min(max(len(number_text(amount).partition(".")[2]) for amount in amounts), 6))


def prices_grid(analysis: Analysis) -> tuple[Block, ...]:
    """The price list as a table, or a note that there is none."""
    prices = analysis.cohort.tariff.prices
    if not prices:
        return (Text("No price list was given, so every test counts as free.", "note"),)
    grouped = any(price.group for price in prices)
    shown = (True, True, grouped, grouped, analysis.cohort.tariff.is_timed)
    sums = [amount for price in prices for amount in (price.price, price.price_in_group) if amount is not None]
    money = _exact_money(sums)
    names = names_of((price.test for price in prices), by_name(analysis.cohort.tests))
    cells = (
        (name, money(p.price), p.group, "" if p.price_in_group is None else money(p.price_in_group), f"{p.minutes:g}")
        for name, p in zip(names, prices, strict=True)
    )
    rows = tuple(tuple(compress(row, shown)) for row in cells)
    in_group = Heading(
        "Price in group", "The price once another test of its group, such as one blood draw, is paid for."
    )
    minutes = Heading("Minutes", "From the order to the result.")
    headings = (label("Test"), Heading(words.Money.of(analysis).axis("Price")), label("Group"), in_group, minutes)
    return (Grid("Prices", tuple(compress(headings, shown)), rows, analysis.study.review.style.data_note),)


def practice_blocks(analysis: Analysis) -> tuple[Block, ...]:
    """Current practice in words, from its rules or its column; nothing if it was not given."""
    practice, column = analysis.results.get("current_practice"), analysis.study.review.practice_column
    if practice and practice.protocol:
        written = sentences(analysis, practice.protocol)
        return (replace(written, title="Current practice") if isinstance(written, Bullets) else written,)
    if not column:
        return ()
    paid = (
        f"pays for those of {listed(names_of(column.tests, by_name(analysis.cohort.tests)))} that have a result"
        if column.tests
        else "pays for no test"
    )
    meaning = f"where {listed(column.rule_in, 'or')} means ruled in" if column.rule_in else "whose values name verdicts"
    return (Text(f"Current practice is read from “{column.column}”, {meaning}. A patient {paid}."),)
