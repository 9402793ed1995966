"""Derived tests and conditions, from what the user typed to columns of values."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict

import numpy as np

from engine.expressions.evaluation import evaluate
from engine.expressions.resolving import inputs_of, is_condition, require_condition, resolved, written_out
from engine.expressions.spans import Censored, ends_of
from engine.model.arrays import Floats
from engine.model.messages import InputError
from engine.model.protocol import Condition
from engine.model.study import Derived
from engine.model.table import YES_NO, Column, Measure
from engine.reading.values.numbers import decimals_of


@contextmanager
def _faults_of(what: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{what}: {error}") from None


def derive(derived: Derived, columns: Mapping[str, Column]) -> Column:
    """The formula may read other derived tests. The result's own formula is then written out in real columns."""
    if not derived.name.strip():
        raise InputError("A derived test needs a name.")
    with _faults_of(f"The formula of “{derived.name}”"):
        formula = written_out(derived.formula, columns)
        node = resolved(formula, columns)
    values = evaluate(node, columns)
    decimals = decimals_of(np.unique(values[~np.isnan(values)]))
    if re.search(r"[/^÷]|\*\*|(sqrt|log|exp)\s*\(", formula, re.IGNORECASE) and not is_condition(node):
        sizes = np.abs(values[~np.isnan(values) & (values != 0)])
        decimals = min(decimals, max(0, 2 - int(np.floor(np.log10(np.quantile(sizes, 0.25)))))) if len(sizes) else 0
    return Column(
        name=derived.name.strip(),
        values=values,
        decimals=decimals,
        formula=formula,
        inputs=inputs_of(node),
        value_names=YES_NO if is_condition(node) else (),
    )


def with_derived(columns: Mapping[str, Column], measures: Iterable[Measure]) -> dict[str, Column]:
    """The columns, and those of these derived tests that they lack."""
    lacking = (measure for measure in measures if measure.formula and measure.name not in columns)
    return {**columns, **{measure.name: worked_out(measure, columns) for measure in lacking}}


def worked_out(measure: Measure, columns: Mapping[str, Column]) -> Column:
    """A derived test's results for these patients."""
    node = resolved(measure.formula, columns)
    values, ends = evaluate(node, columns), ends_of(node, columns)
    if ends:
        return Censored(**asdict(measure), values=values, low=ends[0], high=ends[1])
    return Column(**asdict(measure), values=values)


def condition(text: str, measures: Mapping[str, Measure], what: str = "The condition") -> Condition:
    """Checks what was typed. `what` names it in a refusal."""
    with _faults_of(f"{what} “{text.strip()}”"):
        written = written_out(text, measures)
        node = resolved(written, measures)
        require_condition(node)
    return Condition(written, inputs_of(node))


def truth(checked: Condition, columns: Mapping[str, Column]) -> Floats:
    """1 where it is met, 0 where it is not, and NaN where a blank or a censored result leaves that unknown."""
    node = resolved(checked.text, columns)
    ends = ends_of(node, columns)
    return ends[0] if ends else evaluate(node, columns)
