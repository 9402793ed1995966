"""Time to a decision, which stands beside cost wherever tests take time."""

from engine.model.analysis import Analysis
from engine.model.metrics import Metrics
from engine.presentation.blocks import Heading

TIME = Heading("Time (90th centile)", "The mean time to a decision, and that within which nine in ten are decided.")


def duration(minutes: float) -> str:
    if minutes >= 48 * 60:
        return f"{minutes / 24 / 60:,.1f} days"
    return f"{minutes / 60:.1f} h" if minutes >= 10 * 60 else f"{minutes:.0f} min"


def time_text(metrics: Metrics) -> str:
    (mean, unit), (most, its_unit) = (duration(own).split() for own in (metrics.minutes.value, metrics.minutes_90))
    return f"{mean} ({most}) {unit}" if unit == its_unit else f"{mean} {unit} ({most} {its_unit})"


def time_heading(analysis: Analysis) -> tuple[Heading, ...]:
    """This and `time_cell` are empty where no test takes time."""
    return (TIME,) if analysis.cohort.tariff.is_timed else ()


def time_cell(analysis: Analysis, metrics: Metrics) -> tuple[str, ...]:
    return (time_text(metrics),) if analysis.cohort.tariff.is_timed else ()
