"""The committee's report: two pages, and an appendix that repeats nothing of them. It holds no patient's values."""

import math
from dataclasses import replace
from datetime import date
from itertools import product

import numpy as np

from engine.learners.registry import LAYERED
from engine.model.analysis import Analysis
from engine.model.arrays import Flags, Ints
from engine.model.cohort import FEWEST_SHOWN, Cohort, round_counts
from engine.model.metrics import Estimate, Metrics
from engine.model.protocol import Origin
from engine.model.table import Column
from engine.presentation import words
from engine.presentation.answer import advice, summary, year
from engine.presentation.answer.missed import Illness, by_illness, diagnosis_columns, missed_grid
from engine.presentation.answer.summary import counts_grid
from engine.presentation.blocks import Block, Bullets, Chart, Grid, Heading, Report, Section, Series, Text, Tone
from engine.presentation.evidence import comparison, methods
from engine.presentation.evidence.robustness import other_patients_blocks, what_if_blocks
from engine.presentation.layers.costs import DEFERRED, TRAINING_COST, layer_chapter, recommended_stages
from engine.presentation.protocol import card
from engine.presentation.protocol.conditions import MOST_LEVELS, by_name, condition_text, is_yes_no, level_text
from engine.presentation.versions.naming import day_text, document
from engine.presentation.words import comparator_name, footing, label, listed, minus, outcome_text, percent
from engine.validation.usefulness import likelihood_ratios, net_benefit, net_benefit_of_treating_all

# What a statistical reviewer asks for beyond the counts: likelihood ratios, calibration and net benefit.

AGAINST_REST = {"rule out": "excluded", "refer": "referred", "rule in": "named"}  # what a verdict does with an illness
THRESHOLDS = 100
LEAST_REACH, MOST_REACH = 0.2, 0.95  # of the thresholds on a decision curve


def usefulness_blocks(analysis: Analysis) -> tuple[Block, ...]:
    """The ratios, the calibration and the decision curves. With a cost matrix each illness stands against the rest."""
    illnesses = by_illness(analysis.recommended.metrics, analysis.cohort.pooled)
    illnesses = [illness for illness in illnesses if len(illness.members) < len(analysis.differential.diagnoses)]
    curves = (_decision_curve(analysis, illness) for illness in illnesses)
    return (*_ratios(analysis, illnesses), *_calibration(analysis), *curves)


def _ratio(value: float) -> str:
    if math.isinf(value):
        return "∞"
    return f"{value:,.0f}" if value >= 10 else np.format_float_positional(value, 2, fractional=False, trim="-")


def _ratios(analysis: Analysis, illnesses: list[Illness]) -> tuple[Block, ...]:
    is_two_sided = analysis.differential.is_two_sided
    sides = {"This protocol": analysis.recommended, words.result_name(analysis.comparator): analysis.comparator}
    columns: dict[str, dict[str, Estimate]] = {name: {} for name in sides}
    for (name, result), illness in product(sides.items(), illnesses):
        if len(ratios := likelihood_ratios(analysis.metrics(result), illness.members)) > 1:
            for verdict, ratio in ratios.items():
                row = verdict.capitalize() if is_two_sided else f"{illness.name}: {AGAINST_REST[verdict]}"
                columns[name][row] = ratio
    if not (ours := columns["This protocol"]):
        return ()
    columns = {name: ratios for name, ratios in columns.items() if ratios}
    rows = tuple((row, *(words.with_interval(ratios.get(row), _ratio) for ratios in columns.values())) for row in ours)
    note = "How many times as often a positive patient gets this verdict as a negative one."
    if not is_two_sided:
        note = "How many times as often a patient with that diagnosis gets such a verdict as any other patient."
    if analysis.allowance(analysis.recommended).optimism:
        note += " These intervals allow for the number of patients, but not for the error of the validation itself."
    title = f"Likelihood ratios with 95% intervals, {footing(analysis)}"
    return (Grid(title, (label("Verdict"), *map(Heading, columns)), rows, note),)


def _calibration(analysis: Analysis) -> tuple[Block, ...]:
    if not (bands := analysis.recommended.calibration):
        return ()
    observed = Series(
        "Observed, with its 95% interval",
        tuple(100 * band.predicted for band in bands),
        tuple(100 * band.observed.value for band in bands),
        "points",
        low=tuple(100 * band.observed.low for band in bands),
        high=tuple(100 * band.observed.high for band in bands),
        hints=tuple(
            f"Predicted {percent(band.predicted)}, observed {words.with_interval(band.observed)}" for band in bands
        ),
    )
    sizes = listed([f"{band.patients:,}" for band in bands])
    note = f"The risk at a patient's ending under their fold's protocol, in bands of {sizes} patients."
    series = (Series("Perfect", (0, 100), (0, 100), tone="muted"), observed)
    observed_share = "Positive (%)" if analysis.differential.is_two_sided else "With any illness (%)"
    return (Chart("Calibration, held out", "Predicted risk (%)", observed_share, series, note=note),)


def _decision_curve(analysis: Analysis, illness: Illness) -> Chart:
    ours, theirs = analysis.recommended.metrics, analysis.metrics(analysis.comparator)
    prevalence, costs = float(ours.shares[:, illness.members].sum()), analysis.study.verdict_costs.two_sided
    reach = min(max(2 * costs.threshold if costs else 0, 1.5 * prevalence, LEAST_REACH), MOST_REACH)
    thresholds: list[float] = np.linspace(0, reach, THRESHOLDS + 1).tolist()

    def curve(name: str, metrics: Metrics | None, tone: Tone) -> Series:
        if metrics:
            found = [(t, net_benefit(metrics, t, sought=illness.members)) for t in thresholds]
        else:  # it falls off the plot early if the illness is rare, and would be left with a few points
            early = np.linspace(0, min(reach, 1.2 * prevalence), THRESHOLDS + 1).tolist()
            found = [(t, net_benefit_of_treating_all(prevalence, t)) for t in early]
        x, y = zip(*((100 * t, 100 * benefit) for t, benefit in found if benefit > -prevalence / 5), strict=True)
        return Series(name, x, y, tone=tone)

    series = [curve("This protocol", ours, "main"), curve("Act on everybody", None, "third")]
    if analysis.comparator.protocol is None or analysis.comparator.protocol.tests:
        series.insert(1, curve(words.result_name(analysis.comparator), theirs, "second"))
    series.append(Series("Act on nobody", tuple(100 * t for t in thresholds), (0,) * len(thresholds), tone="muted"))
    note = "Higher is better. A referral counts as acting, and the prices of tests are left out."
    title = f"Decision curve, {footing(analysis)}"
    if not analysis.differential.is_two_sided:
        title = f"Decision curve for {illness.name}, {footing(analysis)}"
        note = "Higher is better. Any verdict that leaves it open counts as acting, and prices are left out."
    return Chart(title, "Risk from which one would act (%)", "Net benefit per 100", tuple(series), note=note)


# Who the patients were, as STARD and TRIPOD ask. No extreme value is shown, and counts are rounded.

NOT_STATED, FEW = "not stated", "few or none"
FEWEST_FOR_QUARTILES = 4 * FEWEST_SHOWN  # so that as many as may be shown lie beyond each
MOST_TESTS, MOST_TESTS_IN_FULL, MOST_NAMED = 15, 60, 8

Row = tuple[str, ...]


def study_grid(analysis: Analysis) -> Grid:
    """The study's design, setting, dates, eligibility and reference standard."""
    study, cohort = analysis.study, analysis.cohort
    style, only_if = study.review.style, cohort.safeguards.only_if
    entries = {
        "Design": "Retrospective, from one table of past patients",
        "Setting": style.setting.strip(),
        "Dates": " to ".join(dict.fromkeys(analysis.reviewed.period)),
        "Eligibility": only_if and condition_text(only_if.text, by_name((*cohort.eligibility, *cohort.tests))),
        "Reference standard": style.reference_standard.strip(),
        "Positive"
        if cohort.differential.is_two_sided
        else "Diagnoses": f"“{study.outcome}” is {words.outcome_meaning(analysis)}",
        "Verified": study.verified_if or "Every recorded outcome was taken as true",
    }
    return Grid("The study", (label("Item"), label("")), tuple((k, v or NOT_STATED) for k, v in entries.items()))


def patients_grid(analysis: Analysis) -> tuple[Block, ...]:
    """The table that describes the patients, test by test and by outcome."""
    cohort = analysis.cohort
    patients = _one_row_each(cohort)
    kinds = (
        diagnosis_columns(analysis) if not cohort.differential.is_two_sided else {"Negative": (0,), "Positive": (1,)}
    )
    groups = [np.isin(cohort.diagnosis[patients], members) for members in kinds.values()]
    if min(group.sum() for group in groups) < FEWEST_SHOWN:
        return ()
    used = {name for measure in analysis.protocol.measures for name in (measure.name, *measure.inputs)}
    most = MOST_TESTS_IN_FULL if analysis.study.review.style.full_appendix else MOST_TESTS
    chosen = {test.name for test in sorted(cohort.tests, key=lambda test: test.name not in used)[:most]}
    rows = tuple(row for test in cohort.tests if test.name in chosen for row in _rows(test.take(patients), groups))
    headings = (label("Test"), *(Heading(f"{n} ({g.sum():,})") for n, g in zip(kinds, groups, strict=True)))
    notes = (
        "Median (quartiles), or patients (share), of results as recorded.",
        f"Counts are rounded to {FEWEST_SHOWN}.",
        "Each patient counts once." * (cohort.person is not None),
        f"{most} of {len(cohort.tests):,} tests, the protocol's own first." * (len(cohort.tests) > most),
    )
    return (Grid("The patients", headings, rows, " ".join(filter(None, notes))),)


def _one_row_each(cohort: Cohort) -> Ints:
    """A patient's first positive row, or their first."""
    if cohort.person is None:
        return np.arange(len(cohort))
    order = np.argsort(~cohort.positive, kind="stable")
    return order[np.unique(cohort.person[order], return_index=True)[1]]


def _rows(test: Column, groups: list[Flags]) -> list[Row]:
    missing = np.isnan(test.values)
    if test.kind == "number" and not is_yes_no(test) and len(np.unique(test.values[~missing])) > 2:
        title = f"{test.title} ({test.unit})" if test.unit else test.title
        blanks = ("   no result", *(_cells([missing, ~missing], group)[0] for group in groups))
        return [
            (title, *(_quartiles(test, group & ~missing) for group in groups)),
            *[blanks] * bool(missing.sum() >= FEWEST_SHOWN),
        ]
    codes, labels = test.categories()
    if len(labels) > MOST_LEVELS:
        return [(f"{test.title}: {len(labels):,} different values", *[""] * len(groups))]
    sizes = np.bincount(codes[~missing], minlength=len(labels))
    named = sorted(code for code in np.argsort(-sizes, kind="stable")[:MOST_NAMED] if sizes[code] >= FEWEST_SHOWN)
    kinds = [(level_text(labels[code], test), codes == code) for code in named]
    if len(labels) == len(named) == 2 and missing.sum() < FEWEST_SHOWN:
        name, among = kinds[1]
        return [(f"{test.title}: {name}", *(_cells([among, ~among], group)[0] for group in groups))]
    unnamed = (("other", ~missing & ~np.isin(codes, named)), ("no result", missing))
    kinds += [(name, among) for name, among in unnamed if among.any()]
    columns = [_cells([among for _, among in kinds], group) for group in groups]
    rows = [(name, *cells) for (name, _), *cells in zip(kinds, *columns, strict=True)]
    return [(test.title, *[""] * len(groups)), *((f"   {name}", *cells) for name, *cells in rows)]


def _quartiles(test: Column, among: Flags) -> str:
    if among.sum() < FEWEST_FOR_QUARTILES:
        return "too few"
    decimals = min(test.decimals, 3 if np.abs(test.values[among]).mean() < 1 else 1)
    quartiles = np.quantile(test.values[among], [0.25, 0.5, 0.75], method="nearest")
    low, middle, high = (minus(f"{value:,.{decimals}f}") for value in quartiles)
    return f"{middle} ({low} to {high})"


def _cells(kinds: list[Flags], group: Flags) -> list[str]:
    """How many of a group are of each kind, where each patient is of one."""
    counts = round_counts([int((among & group).sum()) for among in kinds])
    shares = (count / sum(counts) for count in counts)
    return [
        f"{count:,} ({f'{share:.0%}' if share >= 0.01 else '<1%'})" if count else FEW
        for count, share in zip(counts, shares, strict=True)
    ]


# The two pages that a committee reads.

MOST_DIAGNOSES_IN_FRONT = 5


def front_blocks(analysis: Analysis) -> tuple[Block, ...]:
    """The blocks of the committee's two pages."""
    return (
        _question(analysis),
        _advice(analysis),
        Text(f"{summary.short_plan(analysis)} {summary.per_patient(analysis)}"),
        *_counts(analysis),
        *card.hardest_grid(analysis, on_paper=True),
        year.change_grid(analysis, with_diagnoses=not _has_many_diagnoses(analysis)),
        Text(advice.rule_text(analysis), "note"),
        summary.caveats(analysis),
        _protocol(analysis),
    )


def _has_many_diagnoses(analysis: Analysis) -> bool:
    """Whether the table of verdicts by diagnoses would crowd the two pages, and so stands in the appendix."""
    return len(analysis.differential.diagnoses) > MOST_DIAGNOSES_IN_FRONT


def _counts(analysis: Analysis) -> tuple[Block, ...]:
    safety, counts = summary.safety_line(analysis.recommended.metrics), counts_grid(analysis)
    if analysis.differential.is_two_sided:
        return replace(counts, note=safety), *missed_grid(analysis)
    (missed,) = missed_grid(analysis)
    if _has_many_diagnoses(analysis):
        return (replace(missed, note=f"{missed.note} {safety} The appendix has the table of verdicts by diagnoses."),)
    return missed, replace(counts, note=f"{counts.note} {safety}")


def sign_off(analysis: Analysis) -> tuple[tuple[str, str], ...]:
    """The labelled lines of the sign-off. An approval on record is filled in, all but the signature."""
    approval = analysis.shown_version and analysis.shown_version.approval
    decision, name, day = ("Approved", approval.by, day_text(approval.on)) if approval else ("", "", "")
    decision += " against the advice" * bool(approval and approval.against)
    return ("Decision", decision), ("Name and role", name), ("Signature", ""), ("Date", day)


def _question(analysis: Analysis) -> Text:
    study, (people, cases) = analysis.study, analysis.cohort.people
    differential = analysis.differential
    aim = f"look for {outcome_text(study.outcome, study.positive, differential)}"
    if not differential.has_normal:
        count = len(differential.diagnoses)
        aim = f"tell {listed(differential.diagnoses) if count <= words.MOST_NAMED else f'{count} diagnoses'} apart"
    question = f"Should this protocol be used to {aim}, rather than {comparator_name(analysis)}?"
    if not analysis.protocol.tests:
        question = f"Should any of these tests be used to {aim}?"
    if not differential.has_normal:
        weighted = " The figures are weighted to stand also for those with no firm diagnosis."
        return Text(f"{question} Each past patient had one of them.{weighted * (analysis.cohort.weight is not None)}")
    were = "were positive" if differential.is_two_sided else "had it"
    were = "had one of them" if len(differential.illnesses) > 1 else were
    positive = f"{cases:,} ({percent(cases / people)}) {were}"
    if prevalence := analysis.cohort.prevalence:
        return Text(
            f"{question} Of the past patients, {positive}. Counts of patients are theirs; every cost, share and risk "
            f"holds at the stated prevalence of {percent(prevalence)}."
        )
    if analysis.cohort.weight is None:
        return Text(f"{question} Of the past patients, {positive}.")
    metrics, verb = analysis.recommended.metrics, "were" if differential.is_two_sided else "did"
    return Text(
        f"{question} Of those with a firm diagnosis, {positive}. The figures below are weighted to stand for all "
        f"the patients, of whom about {percent(metrics.positives / metrics.patients)} {verb}."
    )


def _advice(analysis: Analysis) -> Bullets:
    found = advice.advise(analysis)
    reasons = (*(alarm.text for alarm in found.alarms), *advice.reason_texts(analysis, found))
    kind = "Advice" if analysis.recommended.origin in (Origin.EDITED, Origin.VERSION) else "Recommendation"
    return Bullets(f"{kind}: {found.level}", reasons, lead=advice.NEXT_STEPS[found.level])


def _protocol(analysis: Analysis) -> Block:
    picture = card.picture(analysis, analysis.protocol)
    return picture if isinstance(picture, Text) else replace(picture, title="The protocol")


# The appendix.

MOST_ROWS = 60
LETTERS = "ABCDEFGHIJ"


def appendix(analysis: Analysis, front: tuple[Block, ...]) -> tuple[Section, ...]:
    """The lettered chapters that follow the `front` blocks, less any that would be empty."""
    chapters = {
        "Patients": (study_grid(analysis), methods.flow_grid(analysis), *patients_grid(analysis)),
        "Methods": methods.method_texts(analysis),
        "Accuracy": (
            *[counts_grid(analysis)] * _has_many_diagnoses(analysis),
            *comparison.floors_grid(analysis),
            *usefulness_blocks(analysis),
        ),
        "Other patients and assumptions": other_patients_blocks(analysis),
        "Protocol": _protocol_in_detail(analysis),
        "Other ways of deciding": _others(analysis),
        "Layer method": _layers(analysis),
        "What if the costs are wrong": what_if_blocks(analysis, with_others=_in_detail(analysis)),
        "Repeating the analysis": _inputs(analysis, front),
    }
    filled = [(title, blocks) for title, blocks in chapters.items() if blocks]
    return tuple(Section(f"Appendix {LETTERS[i]}. {title}", blocks) for i, (title, blocks) in enumerate(filled))


def _in_detail(analysis: Analysis, *methods: str) -> bool:
    return analysis.study.review.style.full_appendix or analysis.protocol.method in methods


def _protocol_in_detail(analysis: Analysis) -> tuple[Block, ...]:
    protocol = analysis.protocol
    written = () if card.can_be_drawn(protocol) else (card.sentences(analysis, protocol),)
    is_plotted_later = protocol.method in LAYERED
    stages = (block for block in recommended_stages(analysis, True) if isinstance(block, Grid) or not is_plotted_later)
    threshold = comparison.threshold_chart(analysis) if protocol.method == "threshold" else ()
    return (*written, *map(_by_exit, stages), *threshold, *methods.practice_blocks(analysis))


def _by_exit(block: Block) -> Block:
    """A layer that decides nobody, as within a card's round, joins the row of the next."""
    if not isinstance(block, Grid):
        return block
    counts = range(2, block.headings.index(TRAINING_COST))  # after the layer and its test
    exits = [place for place in counts if block.headings[place] != DEFERRED]
    rows, joined = [], []
    for row in block.rows:
        joined.append(row)
        if row is block.rows[-1] or any(row[place] != "0" for place in exits):
            layers = "–".join(dict.fromkeys((joined[0][0], row[0])))
            rows.append((layers, "; ".join(part[1] for part in joined), *row[2:]))
            joined = []
    return replace(block, rows=tuple(rows))


def _others(analysis: Analysis) -> tuple[Block, ...]:
    """Nobody is asked to approve these, so they are there only on request."""
    if not _in_detail(analysis):
        return ()
    tables = comparison.costs_grid(analysis), comparison.costs_chart(analysis), comparison.accuracy_grid(analysis)
    return (*tables, *(() if analysis.protocol.method == "threshold" else comparison.threshold_chart(analysis)))


def _layers(analysis: Analysis) -> tuple[Block, ...]:
    """Its picture and its plots always; its tables if it was chosen, or on request."""
    blocks = layer_chapter(analysis) if analysis.layering else ()
    in_detail = _in_detail(analysis, *LAYERED)
    return tuple(_shortened(block) for block in blocks if in_detail or not isinstance(block, Grid))


def _shortened(block: Block) -> Block:
    """With hundreds of tests, tables that have a row for each would bury the rest of the report."""
    if not isinstance(block, Grid) or len(block.rows) <= (most := max(MOST_ROWS, (block.marked or 0) + 1)):
        return block
    note = f"The first {most:,} rows of {len(block.rows):,}; the window shows them all. {block.note}"
    return replace(block, rows=block.rows[:most], note=note.strip())


def _inputs(analysis: Analysis, front: tuple[Block, ...]) -> tuple[Block, ...]:
    said = {item for block in front if isinstance(block, Bullets) for item in block.items}
    prices = (replace(grid, note="") for grid in methods.prices_grid(analysis) if isinstance(grid, Grid))
    return (
        methods.inputs_grid(analysis),
        *methods.matrix_grid(analysis),
        *prices,
        *methods.answers_grid(analysis),
        *methods.notices_list(analysis, True, said),
    )


# The whole.


def report(analysis: Analysis, today: date | None = None) -> Report:
    """The committee's whole report, dated `today` or else the present day."""
    front = front_blocks(analysis)
    kind = f"Committee report of {day_text((today or date.today()).isoformat())}"
    whole = document(analysis, kind, Section("", front), *appendix(analysis, front))
    return replace(whole, sign_off=sign_off(analysis))
