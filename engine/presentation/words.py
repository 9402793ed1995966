"""How numbers, times, methods and statistics are written, everywhere."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from engine.learners.registry import METHODS
from engine.model.analysis import Analysis, Result
from engine.model.costs import TWO_SIDES, Differential, VerdictCosts
from engine.model.metrics import Estimate, Metrics
from engine.model.protocol import Origin
from engine.model.tariff import Price
from engine.presentation.blocks import Heading
from engine.reading.notes import counted as counted

# Numbers, methods and statistics.

NO_VALUE = "–"

METHOD_NAMES = {
    **{name: method.title for name, method in METHODS.items()},
    "refer_everybody": "Refer everybody",
    Origin.PICKED_LAYER: "Layer picked by hand",
    Origin.EDITED: "Edited protocol",
    Origin.VERSION: "Kept version",
    "current_practice": "Current practice",
}

COST = Heading("Cost", "Money on tests, any cost of waiting, and the harm of wrong or referred verdicts, per patient.")
WAITING = Heading("Waiting", "The cost of the time that a patient waited for results, on average.")
MONEY = Heading("Money", "The prices of the tests that a patient had, on average.")
HARM = Heading("Harm", "The cost of missed cases, false alarms and referrals, spread over all patients.")
TESTS = Heading("Tests", "The number of tests that a patient had, on average.")
SENSITIVITY = Heading("Sensitivity", "The share of positive patients who were not ruled out; a referral is no error.")
SPECIFICITY = Heading("Specificity", "The share of negative patients who were not ruled in; a referral is no error.")
NPV = Heading("NPV", "Negative predictive value: the share of those ruled out who are negative.")
PPV = Heading("PPV", "Positive predictive value: the share of those ruled in who are positive.")
REFERRED = Heading("Referred", "The share of patients whom the protocol leaves undecided.")
POSITIVES_IN = Heading("Positives ruled in", "The share of positive patients who were ruled in, and not referred.")
NEGATIVES_OUT = Heading("Negatives ruled out", "The share of negative patients who were ruled out, and not referred.")
MISSED = Heading("Missed cases", "Positive patients who were ruled out.")
FALSE_ALARMS = Heading("False alarms", "Negative patients who were ruled in.")
INTERVAL = Heading("95% interval", "The range of values that these patients leave plausible.")
# The same with a cost matrix. Its normal diagnosis, if it has one, stands against any illness.
WITH_DIAGNOSES = {
    SENSITIVITY: ("Sensitivity{for_any}", "The share of ill patients whose verdict is not “{normal}”."),
    SPECIFICITY: ("Specificity", "The share of patients with “{normal}” whose verdict does not exclude that."),
    NPV: ("NPV", "Negative predictive value: the share of the verdicts “{normal}” that are right."),
    PPV: ("PPV{for_any}", "Positive predictive value: the share who are ill, where the verdict excludes “{normal}”."),
    POSITIVES_IN: ("Ill, and found to be", "The share of ill patients whose verdict excludes “{normal}”."),
    NEGATIVES_OUT: ("Well, and found to be", "The share of patients with “{normal}” who get that very verdict."),
    MISSED: ("Missed cases", "Patients whose verdict excludes the illness that they have."),
    FALSE_ALARMS: ("False alarms", "Patients with “{normal}” whose verdict excludes that."),
}
SENSITIVITY_OF = Heading(
    "Sensitivity (95% interval)",
    "The share of patients with a diagnosis whose verdict leaves it open; a referral is no error.",
)
MOST_NAMED = 4  # diagnoses, in a title or a sentence


def worded(heading: Heading, differential: Differential) -> Heading:
    """A heading of two sides, in the words of a study with these diagnoses."""
    if differential.is_two_sided or heading not in WITH_DIAGNOSES:
        return heading
    places = {"normal": differential.guarded, "for_any": " for any illness" * (len(differential.illnesses) > 1)}
    name, explanation = (text.format_map(places) for text in WITH_DIAGNOSES[heading])
    return Heading(name, explanation)


def label(text: str) -> Heading:
    """The heading of a column of text, as opposed to figures."""
    return Heading(text, numeric=False)


def minus(text: str) -> str:
    """The text with a true minus sign, and none on a zero."""
    return text.replace("-", "−" if text.strip("-0.,%") else "", 1) if text.startswith("-") else text


def percent(share: float) -> str:
    """A share as a percentage, never rounded to 0% or 100% unless it is exactly that."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else minus(f"{share:.1%}").replace(".0%", "%" if share in (0, 1) else ".0%")


def amount(value: float) -> str:
    """A count that need not be whole."""
    return minus(f"{value:,.0f}" if abs(value) >= 100 else f"{value:,.1f}")


@dataclass(frozen=True)
class Money:
    """Writes sums with as many decimals as the size of the study's costs calls for."""

    decimals: int
    currency: str = ""

    @classmethod
    def at(cls, costs: VerdictCosts, currency: str, prices: Iterable[Price] = ()) -> Self:
        smaller = min(regret for regret in costs.regrets[~costs.differential.opens] if regret > 0)
        digits = math.floor(math.log10(smaller))
        # Beside a missed case of 100,000, a test of 0.40 must not seem free.
        whole = digits >= 4 and not any(0 < price.price < 100 for price in prices)
        return cls(0 if whole else 2 if digits >= 1 else 3 - digits, currency.strip())

    @classmethod
    def of(cls, analysis: Analysis) -> Self:
        return cls.at(analysis.study.verdict_costs, analysis.study.review.style.currency, analysis.cohort.tariff.prices)

    def __call__(self, value: float) -> str:
        return NO_VALUE if math.isnan(value) else minus(f"{value:,.{self.decimals}f}")

    def named(self, value: float) -> str:
        """With the currency: a sign before the sum, a word after it."""
        if not self.currency or self.currency[-1].isalpha():
            return f"{self(value)} {self.currency}".strip()
        return f"{'−' if self(value).startswith('−') else ''}{self.currency}{self(abs(value))}"

    def axis(self, name: str) -> str:
        return f"{name} ({self.currency})" if self.currency else name


def value_of(estimate: Estimate | None, write: Callable[[float], str] = percent) -> str:
    """An estimate's value as `write` gives it, or NO_VALUE without one."""
    return write(estimate.value) if estimate else NO_VALUE


def interval(estimate: Estimate | None, write: Callable[[float], str] = percent) -> str:
    """An estimate's interval, as in "91% to 98%"; NO_VALUE for a constant or none."""
    return (
        f"{write(estimate.low)} to {write(estimate.high)}" if estimate and estimate.low != estimate.high else NO_VALUE
    )


def with_interval(estimate: Estimate | None, write: Callable[[float], str] = percent) -> str:
    """The value and its interval. A constant has none."""
    if estimate is None or write(estimate.low) == write(estimate.high):
        return value_of(estimate, write)
    return f"{write(estimate.value)} ({interval(estimate, write)})"


def scaled(estimate: Estimate, factor: float) -> Estimate:
    """The estimate and its interval times a factor, which may be negative."""
    low, high = sorted((estimate.low * factor, estimate.high * factor))
    return Estimate(estimate.value * factor, low, high)


def listed(items: Sequence[str], joint: str = "and", most: int = 12) -> str:
    """The items as in "a, b and c". Of a long list, `most` are named and the rest counted."""
    shown = [*items[:most], f"{len(items) - most} more"] if len(items) > most + 1 else list(items)
    return f" {joint} ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def outcome_text(outcome: str, positive: Sequence[str], differential: Differential = TWO_SIDES) -> str:
    """What is being looked for. A value such as 1 or yes adds nothing to its column's name."""
    if not differential.is_two_sided:
        positive = differential.diagnoses[differential.has_normal :]
        if len(positive) > MOST_NAMED:
            return f"{len(positive)} diagnoses"
        if len(positive) > 1 and not all(value.isdigit() for value in positive):
            return listed(positive, "or")
    plain = all(value.casefold() in ("1", "yes", "y", "true", "positive", "present") for value in positive)
    if not plain and all(value.isdigit() for value in positive):
        return f"{outcome} {listed(positive, 'or')}"
    return outcome if plain else f"{listed(positive, 'or')} ({outcome})"


def outcome_meaning(analysis: Analysis) -> str:
    """The values of the outcome that count as positive, or all the diagnoses of a cost matrix."""
    differential = analysis.differential
    if differential.is_two_sided:
        return listed(analysis.study.positive, "or")
    return listed(
        [f"{name} (no illness)" if name == differential.guarded else name for name in differential.diagnoses], "or"
    )


def result_name(result: Result) -> str:
    """What a table calls a way of deciding."""
    if result.name == "best" and result.protocol:
        return f"Best: {METHOD_NAMES[result.protocol.method].lower()}"
    return METHOD_NAMES[result.name]


def comparator_name(analysis: Analysis) -> str:
    """The comparator, as it is called within a sentence."""
    return policy_name(analysis.comparator)


def policy_name(result: Result) -> str:
    """The name of current practice or a simple policy, within a sentence."""
    if result.name in ("current_practice", "order_everything"):
        return "current practice" if result.name == "current_practice" else "ordering everything"
    assert result.protocol is not None
    acts = {"rule out": "ruling everybody out", "refer": "referring everybody", "rule in": "ruling everybody in"}
    verdict = str(result.protocol.start)
    return f"{acts[verdict]} untested" if verdict in acts else f"giving everybody the verdict “{verdict}” untested"


def footing(analysis: Analysis) -> str:
    """Says of a figure whether it is held out."""
    return "corrected for optimism" if analysis.basis == "corrected" else analysis.basis


# Time to a decision, which stands beside cost wherever tests take time.

TIME = Heading("Time (90th centile)", "The mean time to a decision, and that within which nine in ten are decided.")


def duration(minutes: float) -> str:
    """Minutes as minutes, hours or days, whichever suits their size."""
    if minutes >= 48 * 60:
        return f"{minutes / 24 / 60:,.1f} days"
    return f"{minutes / 60:.1f} h" if minutes >= 10 * 60 else f"{minutes:.0f} min"


def time_text(metrics: Metrics) -> str:
    """The mean time to a decision, with its 90th centile in brackets."""
    (mean, unit), (most, its_unit) = (
        duration(minutes).split() for minutes in (metrics.minutes.value, metrics.minutes_90)
    )
    return f"{mean} ({most}) {unit}" if unit == its_unit else f"{mean} {unit} ({most} {its_unit})"


def time_heading(analysis: Analysis) -> tuple[Heading, ...]:
    """The heading of the time to a decision, or none where no test takes time."""
    return (TIME,) if analysis.cohort.tariff.is_timed else ()


def time_cell(analysis: Analysis, metrics: Metrics) -> tuple[str, ...]:
    """The cell under `time_heading`, or none where no test takes time."""
    return (time_text(metrics),) if analysis.cohort.tariff.is_timed else ()
