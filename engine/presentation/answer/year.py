"""What changes in patients, money and time: in a year, or among 1,000 patients."""

from collections.abc import Callable

from engine.model.analysis import Analysis
from engine.model.metrics import Estimate, Metrics, Totals
from engine.presentation import words
from engine.presentation.answer.missed import by_illness
from engine.presentation.blocks import Grid, Heading
from engine.presentation.words import Money, comparator_name, footing, label, listed

ONE_CASE = {"1 fewer missed cases": "1 missed case fewer", "1 more missed cases": "1 more missed case"}
DEFAULT_PATIENTS = 1000


def signed(change: Estimate, write: Callable[[float], str]) -> str:
    """A change and its interval, with a plus sign on a rise."""
    return words.with_interval(change, lambda value: f"{'+' * (value > 0 and write(value) != write(0))}{write(value)}")


def change_grid(analysis: Analysis, with_diagnoses: bool = True) -> Grid:
    """The totals of the protocol and of its comparator, with the missed cases of each illness unless told not to."""
    per_year, year = analysis.study.review.patients_per_year, analysis.year
    patients, money, change = per_year or DEFAULT_PATIENTS, Money.of(analysis), year.difference
    both = [year.metrics[result.name] for result in (analysis.recommended, analysis.comparator)]
    sums = Money(max(money.decimals - 2, 0))
    has_parts = change.mistakes is not None

    def row(
        name: str, of: Callable[[Totals], float], by: Estimate | None, write: Callable[[float], str] = words.amount
    ) -> list[tuple[str, ...]]:
        """None where it is nothing on both sides, or the file is too old to hold it."""
        totals = [of(metrics.among(patients)) for metrics in both]
        shown = any(round(total, 6) for total in totals) or by is change.missed
        return [(name, *map(write, totals), signed(words.scaled(by, patients), write))] if by and shown else []

    def hours(metrics: Metrics) -> str:
        return words.amount(metrics.minutes.value * patients / 60)

    waits = (
        "Hours of waiting",
        *map(hours, both),
        signed(words.scaled(change.minutes, patients / 60), words.amount),
    )
    rows = (
        *row("Missed cases", lambda t: t.missed, change.missed),
        *(_missed_rows(analysis, both, patients) if with_diagnoses else ()),
        *row("False alarms", lambda t: t.false_alarms, change.false_alarms),
        *row("Referrals", lambda t: t.referrals, change.referred),
        *row("Tests", lambda t: t.tests, change.tests),
        *[waits] * analysis.cohort.tariff.is_timed,
        *row(money.axis("Money on tests"), lambda t: t.money, change.test_cost, sums),
        *row(money.axis("Cost of referrals"), lambda t: t.referral_cost, change.referral_cost, sums),
        *row(money.axis("Cost of waiting"), lambda t: t.waiting, change.waiting, sums),
        *row(
            money.axis("Harm of mistakes" if has_parts else "Harm"),
            lambda t: t.cost - t.money - t.waiting - t.referral_cost,
            change.mistakes if has_parts else change.harm,
            sums,
        ),
        *row(money.axis("Whole cost"), lambda t: t.cost, change.cost, sums),
    )
    headings = (
        label(""),
        Heading("This protocol"),
        Heading(comparator_name(analysis).capitalize()),
        Heading("Change (95% interval)"),
    )
    span = f"A year of {words.counted(patients, 'patient')}" if per_year else f"Per {patients:,} patients"
    at = f" at a prevalence of {words.percent(both[0].prevalence)}" if both[0].prevalence else ""
    return Grid(f"{span}{at}, {footing(analysis)}", headings, rows, marked=len(rows) - 1)


def _missed_rows(analysis: Analysis, both: list[Metrics], patients: int) -> list[tuple[str, ...]]:
    missed, rows = [(side.shares * side.differential.misses).sum(axis=0) * patients for side in both], []
    for illness in by_illness(both[0], analysis.cohort.pooled):
        ours, theirs = (float(side[list(illness.members)].sum()) for side in missed)
        change = Estimate(*[ours - theirs] * 3)
        rows.append((f"   {illness.name}", words.amount(ours), words.amount(theirs), signed(change, words.amount)))
    return [*rows] if len(rows) > 1 else []


def yearly_changes(analysis: Analysis, with_gains: bool = True) -> tuple[str, ...]:
    """What falls, and then whatever rises, as a saving on harm pays for no test and frees no clinic."""
    per_year, change = analysis.study.review.patients_per_year, analysis.year.difference
    patients, money = per_year or DEFAULT_PATIENTS, Money.of(analysis)
    sums = Money(max(money.decimals - 2, 0), money.currency)
    whole = "{:,.0f}".format
    # Each with the least that is worth telling, and its words for a fall and for a rise.
    kinds: tuple[tuple[Estimate | None, float, Callable[[float], str], str, str], ...] = (
        (
            change.missed,
            0.05,
            lambda count: words.amount(count).removesuffix(".0"),
            "fewer missed cases",
            "more missed cases",
        ),
        (change.false_alarms, 1.5, whole, "fewer false alarms", "more false alarms"),
        (change.referred, 1.5, whole, "fewer referrals", "more referrals"),
        (change.test_cost, 1, sums.named, "less on tests", "more on tests"),
        (words.scaled(change.minutes, 1 / 60), 1.5, whole, "fewer hours of waiting", "more hours of waiting"),
    )
    falls: list[str] = []
    rises: list[str] = []
    for by, least, write, fewer, more in kinds:
        if by and abs(total := by.value * patients) >= least:
            text = f"{write(abs(total))} {fewer if total < 0 else more}"
            (falls if total < 0 else rises).append(ONE_CASE.get(text, text))
    span, falls = "In a year" if per_year else f"Per {patients:,} patients", falls * with_gains
    first = f"{span}, against {comparator_name(analysis)}, it means {listed(falls or rises)}." if falls or rises else ""
    if falls and rises:
        return (f"{first} It also means {listed(rises)}.",)
    return (first,) if first else ()
