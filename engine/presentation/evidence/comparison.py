"""The methods side by side, and the protocols that cost about the same."""

from dataclasses import astuple, dataclass

from engine.learners.registry import METHODS, VARIANTS
from engine.model.analysis import Analysis, Result
from engine.model.metrics import Estimate, Metrics
from engine.model.table import number_text
from engine.presentation import words
from engine.presentation.answer.missed import by_illness
from engine.presentation.answer.year import change_grid
from engine.presentation.blocks import Block, Chart, Grid, Heading, Mark, Series, Text, Tone
from engine.presentation.words import Money, footing, label, listed, result_name, time_cell, time_heading, value_of
from engine.validation.floors import COUNTED_AMONG, floor_name, keeps_floors, recommended_floors

# Every method, and the recommendation's figures in full.

EXTRA_COST = Heading(
    "Extra cost", "This method less the protocol in bold, on the same patients; an interval across 0 settles nothing."
)
BEST_NOTE = "“Best” chooses its method from the training patients alone, so it need not top this table."


def _distinct(analysis: Analysis) -> list[Result]:
    """Without those that repeat another row: a variant with its rules, or any with its rules and its figures."""
    kept = list(dict.fromkeys((analysis.recommended, analysis.comparator)))

    def repeats(result: Result, other: Result) -> bool:
        if not (result.protocol and other.protocol and result.protocol.identifier == other.protocol.identifier):
            return False
        return result.name in VARIANTS or analysis.metrics(result).counts == analysis.metrics(other).counts

    for result in analysis.results.values():
        if result not in kept and not any(repeats(result, other) for other in kept):
            kept.append(result)
    return kept


def ranked(analysis: Analysis) -> list[Result]:
    """Every way of deciding, cheapest first, but those that break a floor after all that keep them."""
    floors = analysis.study.floors
    metrics = {result: analysis.metrics(result) for result in _distinct(analysis)}
    return sorted(metrics, key=lambda result: (not keeps_floors(floors, metrics[result]), metrics[result].cost.value))


def _name(analysis: Analysis, result: Result) -> str:
    breaks = not keeps_floors(analysis.study.floors, analysis.metrics(result))
    return result_name(result) + (" (breaks a floor)" if breaks else "")


def _extra_cost(analysis: Analysis, result: Result) -> str:
    difference = analysis.reviewed.differences.get(result.name)
    return words.with_interval(words.scaled(difference.cost, -1), Money.of(analysis)) if difference else "this protocol"


def costs_grid(analysis: Analysis) -> Grid:
    """A row for each way of deciding: its cost, its time, its extra cost and the parts of its cost."""
    money, results, waits = Money.of(analysis), ranked(analysis), bool(analysis.cohort.tariff.waiting_cost)
    rows = tuple(
        (
            _name(analysis, result),
            words.with_interval(metrics.cost, money),
            *time_cell(analysis, metrics),
            _extra_cost(analysis, result),
            *(value_of(part, money) for part in (metrics.test_cost, *[metrics.waiting] * waits, metrics.harm)),
        )
        for result, metrics in zip(results, map(analysis.metrics, results), strict=True)
    )
    parts = (words.MONEY, *[words.WAITING] * waits, words.HARM)
    headings = (label("Method"), words.COST, *time_heading(analysis), EXTRA_COST, *parts)
    title = f"{money.axis('Cost per patient')}, {footing(analysis)}, with 95% intervals"
    return Grid(title, headings, rows, BEST_NOTE * ("best" in analysis.results), results.index(analysis.recommended))


def costs_chart(analysis: Analysis) -> Chart:
    """The cost per patient of each way of deciding, with its interval."""
    money, results = Money.of(analysis), ranked(analysis)
    series = []
    for name, chosen in (("This protocol", True), ("Others", False)):
        rows = [row for row, result in enumerate(results) if (result is analysis.recommended) == chosen]
        costs = [analysis.metrics(results[row]).cost for row in rows]
        value, low, high = zip(*map(astuple, costs), strict=True)
        hints = tuple(
            f"{result_name(results[r])}: {words.with_interval(c, money)}" for r, c in zip(rows, costs, strict=True)
        )
        series.append(Series(name, value, tuple(rows), "span", "main" if chosen else "muted", low, high, hints))
    title = f"Cost per patient with its 95% interval, {footing(analysis)}"
    return Chart(title, money.axis("Cost per patient"), "", tuple(series), y_names=tuple(map(result_name, results)))


def accuracy_grid(analysis: Analysis) -> Grid:
    """A row for each way of deciding, with its tests and its shares. With a cost matrix, each illness has a column."""
    results, differential = ranked(analysis), analysis.differential

    def shares(metrics: Metrics) -> dict[Heading, Estimate | None]:
        found = _shares(metrics)
        if differential.is_two_sided:
            return {heading: share for heading, share in found.items() if heading not in (words.NPV, words.PPV)}
        each = {Heading(illness.name): illness.sensitivity for illness in by_illness(metrics, analysis.cohort.pooled)}
        return each | {heading: found[heading] for heading in (words.SPECIFICITY, words.REFERRED) if heading in found}

    rows = tuple(
        (result_name(result), words.amount(metrics.tests), *map(value_of, shares(metrics).values()))
        for result, metrics in zip(results, map(analysis.metrics, results), strict=True)
    )
    headings = (words.worded(heading, differential) for heading in shares(analysis.recommended.metrics))
    note = "" if differential.is_two_sided else "Under each diagnosis stands the sensitivity for it."
    title, marked = f"Tests and accuracy, {footing(analysis)}", results.index(analysis.recommended)
    return Grid(title, (label("Method"), words.TESTS, *headings), rows, note, marked)


def _shares(metrics: Metrics) -> dict[Heading, Estimate | None]:
    """All but the share referred set any illness against the normal diagnosis, and so need one."""
    if not metrics.differential.has_normal:
        return {words.REFERRED: metrics.referred}
    return {
        words.SENSITIVITY: metrics.sensitivity,
        words.SPECIFICITY: metrics.specificity,
        words.REFERRED: metrics.referred,
        words.POSITIVES_IN: metrics.positives_ruled_in,
        words.NEGATIVES_OUT: metrics.negatives_ruled_out,
        words.NPV: metrics.npv,
        words.PPV: metrics.ppv,
    }


def shares_grid(metrics: Metrics, title: str) -> Grid:
    """Sensitivity and the other shares, each with its interval and its meaning."""
    shares = {words.worded(heading, metrics.differential): share for heading, share in _shares(metrics).items()}
    rows = tuple((h.label, value_of(share), words.interval(share), h.explanation) for h, share in shares.items())
    return Grid(title, (label("Measure"), Heading("Value"), words.INTERVAL, label("What it means")), rows)


def floors_grid(analysis: Analysis) -> tuple[Block, ...]:
    """A table of the safety floors and whether each is kept and proven; nothing without floors."""
    rows = []
    for check in recommended_floors(analysis):
        write = words.percent if check.floor in COUNTED_AMONG else Money.of(analysis)
        typed = f"{number_text(100 * check.limit)}%" if check.floor in COUNTED_AMONG else write(check.limit)
        limit = f"{'at least' if check.floor.startswith('min') else 'at most'} {typed}"
        status = "kept, and proven" if check.shown else "kept, but not proven" if check.kept else "broken"
        needed = f"{check.needed:,}" if check.needed else words.NO_VALUE
        name = floor_name(check)
        rows.append(
            (
                name[0].upper() + name[1:],
                limit,
                "too few to show" if check.is_pooled else words.with_interval(check.found, write),
                status,
                words.NO_VALUE if check.is_pooled else f"{check.cases:,}",
                needed,
            )
        )
    headings = (
        label("Floor"),
        label("Limit"),
        Heading("Found (95% interval)"),
        Heading("Status", "A floor is proven when its whole held-out 95% interval keeps it.", numeric=False),
        Heading("Cases", "The patients among whom the share is counted."),
        Heading("Needed", "The fewest cases that could prove the floor, if none of them went wrong."),
    )
    return (Grid(f"Safety floors, {footing(analysis)}", headings, tuple(rows)),) if rows else ()


def year_grid(analysis: Analysis) -> tuple[Block, ...]:
    """A table of what changes in a year; nothing unless the study gives the patients a year."""
    return (change_grid(analysis),) if analysis.study.review.patients_per_year else ()


def threshold_chart(analysis: Analysis) -> tuple[Block, ...]:
    """Threshold moving's held-out cost against its threshold; nothing if that was not validated."""
    if not analysis.threshold_curve:
        return ()
    money, best = Money.of(analysis), analysis.costs.threshold
    thresholds, costs = zip(*analysis.threshold_curve, strict=True)
    hints = tuple(f"Threshold {words.percent(t)}: {money.named(cost)}" for t, cost in analysis.threshold_curve)
    marks = (Mark(best, f"p* = {best:.3g}"), Mark(0.5, "0.5")) if best != 0.5 else (Mark(best, "p* = 0.5"),)
    note = "A depth-5 tree rules in from this risk. At your costs, ruling in is the cheaper verdict from p*."
    if not analysis.differential.is_two_sided:
        note = (
            f"A depth-5 tree says “{analysis.differential.diagnoses[1]}” from this risk of it. At your costs, that is "
        )
        note += "the cheaper verdict from p*."
    note += " A tool that ignores costs uses 0.5."
    note += " These are the folds' trees, so the cost at p* may differ a little from the printed tree's."
    series = (Series("Held-out cost", thresholds, costs, hints=hints),)
    return (
        Chart(
            "Threshold moving: cost against threshold, held out",
            "Risk threshold",
            money.axis("Cost per patient"),
            series,
            marks,
            note,
        ),
    )


# The menu.

MENU = "menu"  # the name of the selection that its table and its plot share
TONES: tuple[Tone, ...] = ("main", "second", "third", "muted", "next")


@dataclass(frozen=True, eq=False)
class Offer:
    title: str
    picks: tuple[str, ...]  # the methods that gave these rules; its figures are those of the first
    result: Result


def offers(analysis: Analysis) -> list[Offer]:
    """The protocols that the user may pick.

    The study's own comes first. Without validation, the others are not learned.
    """
    alike: dict[str, list[Result]] = {}
    for name in dict.fromkeys((analysis.study.method, "best", *VARIANTS)):
        if (result := analysis.results.get(name)) and result.protocol and result.held_out:
            alike.setdefault(result.protocol.identifier, []).append(result)
    found = []
    for results in alike.values():
        names = tuple(result.name for result in results)
        merits = listed(["cheapest" if name == "best" else METHODS[name].title.lower() for name in names])
        breaks = "" if keeps_floors(analysis.study.floors, results[0].metrics) else " (breaks a floor)"
        found.append(Offer(merits.capitalize() + breaks, names, results[0]))
    return found


def menu_blocks(analysis: Analysis) -> tuple[Block, ...]:
    """The protocols that cost about as little as the recommendation, as a table and a chart."""
    if not (found := offers(analysis)):
        return (Text("The menu needs held-out figures. It is here once a run with validation has finished."),)
    if len(found) == 1:
        alone = "None was found that is simpler, safer or quicker than this one."
        return Text(alone), _grid(analysis, found)
    return _grid(analysis, found), _chart(analysis, found)


def _grid(analysis: Analysis, found: list[Offer]) -> Grid:
    money = Money.of(analysis)
    rows = []
    for offer in found:
        f, protocol = offer.result.metrics, offer.result.protocol
        assert protocol is not None
        cost, missed = words.with_interval(f.cost, money), words.amount(f.among(1000).missed)
        time = time_cell(analysis, f)
        rows.append((offer.title, str(len(protocol.steps)), cost, missed, value_of(f.referred), *time))
    headings = (
        label("Protocol"),
        Heading("Steps", "The lines of a card, or the questions of a tree."),
        words.COST,
        Heading("Missed per 1,000", words.worded(words.MISSED, analysis.differential).explanation),
        words.REFERRED,
        *time_heading(analysis),
    )
    note = "Each earned its name on the training patients, so it need not lead here. "
    note += "Picking one by these figures flatters it a little."
    marked = next((row for row, choice in enumerate(found) if analysis.recommended.name in choice.picks), None)
    return Grid("Near-equal protocols, held out", headings, tuple(rows), note * (len(found) > 1), marked, MENU)


def _chart(analysis: Analysis, found: list[Offer]) -> Chart:
    money, figures = Money.of(analysis), [offer.result.metrics for offer in found]
    missed, costs = tuple(f.among(1000).missed for f in figures), tuple(f.cost.value for f in figures)
    hints = tuple(
        f"{offer.title}: {words.with_interval(f.cost, money)}, {words.amount(x)} missed per 1,000"
        for offer, f, x in zip(found, figures, missed, strict=True)
    )
    low, high = tuple(f.cost.low for f in figures), tuple(f.cost.high for f in figures)
    series = (
        Series("", missed, costs, "points", "muted", low, high, hints),
        *(
            Series(offer.title, (x,), (y,), "points", tone, hints=(hint,))
            for offer, x, y, tone, hint in zip(found, missed, costs, TONES, hints, strict=False)
        ),
    )
    title = "Cost, with its 95% interval, against missed cases, held out"
    return Chart(title, "Missed cases per 1,000 patients", money.axis("Cost per patient"), series, selects=MENU)
