"""What a statistical reviewer asks for beyond the counts: likelihood ratios, calibration and net benefit."""

import math

import numpy as np

from engine.model.analysis import Analysis
from engine.model.metrics import Metrics
from engine.presentation import words
from engine.presentation.blocks import Block, Chart, Grid, Heading, Series, Tone
from engine.presentation.words import footing, label, listed, percent
from engine.validation.usefulness import likelihood_ratios, net_benefit, net_benefit_of_treating_all

THRESHOLDS = 100
LEAST_REACH, MOST_REACH = 0.2, 0.95  # of the thresholds on a decision curve


def usefulness_blocks(analysis: Analysis) -> tuple[Block, ...]:
    return (*_ratios(analysis), *_calibration(analysis), _decision_curve(analysis))


def _ratio(value: float) -> str:
    if math.isinf(value):
        return "∞"
    return f"{value:,.0f}" if value >= 10 else np.format_float_positional(value, 2, fractional=False, trim="-")


def _ratios(analysis: Analysis) -> tuple[Block, ...]:
    ours, theirs = (likelihood_ratios(analysis.metrics(own)) for own in (analysis.recommended, analysis.comparator))
    if len(ours) < 2:
        return ()
    columns = {"This protocol": ours} | ({words.result_name(analysis.comparator): theirs} if len(theirs) > 1 else {})
    rows = tuple(
        (verdict.capitalize(), *(words.with_interval(own.get(verdict), _ratio) for own in columns.values()))
        for verdict in ours
    )
    note = "How many times as often a positive patient gets this verdict as a negative one."
    if analysis.allowance(analysis.recommended).optimism:
        note += " These intervals allow for the number of patients, but not for the error of the validation itself."
    title = f"Likelihood ratios with 95% intervals, {footing(analysis)}"
    return (Grid(title, (label("Verdict"), *map(Heading, columns)), rows, note),)


def _calibration(analysis: Analysis) -> tuple[Block, ...]:
    if not (bands := analysis.recommended.calibration):
        return ()
    observed = Series(
        "Observed, with its 95% interval",
        tuple(100 * own.predicted for own in bands),
        tuple(100 * own.observed.value for own in bands),
        "points",
        low=tuple(100 * own.observed.low for own in bands),
        high=tuple(100 * own.observed.high for own in bands),
        hints=tuple(
            f"Predicted {percent(own.predicted)}, observed {words.with_interval(own.observed)}" for own in bands
        ),
    )
    sizes = listed([f"{own.patients:,}" for own in bands])
    note = f"The risk at a patient's ending under their fold's protocol, in bands of {sizes} patients."
    series = (Series("Perfect", (0, 100), (0, 100), tone="muted"), observed)
    return (Chart("Calibration, held out", "Predicted risk (%)", "Positive (%)", series, note=note),)


def _decision_curve(analysis: Analysis) -> Chart:
    ours, theirs = analysis.recommended.metrics, analysis.metrics(analysis.comparator)
    prevalence = ours.prevalence or ours.positives / ours.patients
    reach = min(max(2 * analysis.costs.threshold, 1.5 * prevalence, LEAST_REACH), MOST_REACH)
    thresholds: list[float] = np.linspace(0, reach, THRESHOLDS + 1).tolist()

    def curve(name: str, metrics: Metrics | None, tone: Tone) -> Series:
        found = ((t, net_benefit(metrics, t) if metrics else net_benefit_of_treating_all(ours, t)) for t in thresholds)
        x, y = zip(*((100 * t, 100 * benefit) for t, benefit in found if benefit > -prevalence / 5), strict=True)
        return Series(name, x, y, tone=tone)

    series = [curve("This protocol", ours, "main"), curve("Act on everybody", None, "third")]
    if analysis.comparator.protocol is None or analysis.comparator.protocol.tests:
        series.insert(1, curve(words.result_name(analysis.comparator), theirs, "second"))
    series.append(Series("Act on nobody", tuple(100 * t for t in thresholds), (0,) * len(thresholds), tone="muted"))
    note = "Higher is better. A referral counts as acting, and the prices of tests are left out."
    title = f"Decision curve, {footing(analysis)}"
    return Chart(title, "Risk from which one would act (%)", "Net benefit per 100", tuple(series), note=note)
