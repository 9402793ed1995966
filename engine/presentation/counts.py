"""The counts that cannot flatter: how many get each verdict, and the errors among them."""

from engine.model.analysis import Analysis
from engine.presentation import words
from engine.presentation.blocks import Grid, Heading
from engine.presentation.words import counted, footing, label, listed, percent


def counts_grid(analysis: Analysis) -> Grid:
    study, metrics = analysis.study, analysis.recommended.metrics
    right = (
        f"NPV {words.with_interval(metrics.npv)}" if metrics.npv else "",
        "",
        f"PPV {words.with_interval(metrics.ppv)}" if metrics.ppv else "",
    )
    errors = (counted(metrics.missed, "missed case"), "", counted(metrics.false_alarms, "false alarm"))
    rows = tuple(
        (name, f"{sum(counts):,}", percent(of_all), f"{counts[1]:,}", wrong, share)
        for name, counts, of_all, wrong, share in zip(
            ("Ruled out", "Referred", "Ruled in"),
            metrics.counts,
            metrics.shares.sum(axis=1),
            errors,
            right,
            strict=True,
        )
        if any(counts) or name != "Referred"
    )
    headings = (
        label("Verdict"),
        Heading("Patients" if analysis.cohort.person is None else "Rows"),
        Heading("Share"),
        Heading("Positive"),
        Heading("Errors"),
        Heading("Right (95% interval)"),
    )
    note = f"Positive means that “{study.outcome}” is {listed(study.positive, 'or')}."
    if metrics.prevalence:
        note += (
            f" The counts are of this table; shares, NPV and PPV hold at a prevalence of {percent(metrics.prevalence)}."
        )
    return Grid(f"Verdicts against true outcomes, {footing(analysis)}", headings, rows, note)
