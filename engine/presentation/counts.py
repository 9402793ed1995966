"""The counts that cannot flatter: how many get each verdict, and the errors among them."""

from engine.model.analysis import Analysis
from engine.presentation import words
from engine.presentation.blocks import Grid, Heading
from engine.presentation.words import counted, footing, label, listed, percent


def counts_text(analysis: Analysis) -> str:
    metrics = analysis.recommended.metrics
    ruled_out, referred, ruled_in = map(sum, metrics.counts)
    missed = f"missing {metrics.missed:,} of {counted(metrics.positives, 'case')}"
    bound = f"; NPV at least {percent(metrics.npv.low)}" if metrics.npv else ""
    parts = [
        f"rules out {ruled_out:,} ({missed}{bound})" if ruled_out else "rules out nobody",
        *([f"refers {referred:,}"] if referred else []),
        *([f"rules in {ruled_in:,} ({counted(metrics.false_alarms, 'false alarm')})"] if ruled_in else []),
    ]
    people, rows = analysis.cohort.people[0], len(analysis.cohort)
    whom = counted(metrics.patients, "patient" if people == rows else "row")
    of_people = f" from {counted(people, 'patient')}" if people < rows == metrics.patients else ""
    return f"Of {whom}{of_people} it {listed(parts)}."


def counts_grid(analysis: Analysis) -> Grid:
    study, metrics = analysis.study, analysis.recommended.metrics
    right = (
        f"NPV {words.with_interval(metrics.npv)}" if metrics.npv else "",
        "",
        f"PPV {words.with_interval(metrics.ppv)}" if metrics.ppv else "",
    )
    errors = (counted(metrics.missed, "missed case"), "", counted(metrics.false_alarms, "false alarm"))
    rows = tuple(
        (name, f"{sum(counts):,}", percent(sum(counts) / metrics.patients), f"{counts[1]:,}", wrong, share)
        for name, counts, wrong, share in zip(
            ("Ruled out", "Referred", "Ruled in"), metrics.counts, errors, right, strict=True
        )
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
    return Grid(f"Verdicts against true outcomes, {footing(analysis)}", headings, rows, note)
