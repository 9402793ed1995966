"""Putting the ward's words on the tests of a finished analysis."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from engine.model.analysis import Analysis, Layering, Result
from engine.model.protocol import Protocol
from engine.model.study import Label
from engine.model.table import YES_NO, Measure, Table, matching

Described = TypeVar("Described", bound=Measure)
Holder = TypeVar("Holder", Result, Layering)


def labelled(analysis: Analysis, table: Table, labels: Mapping[str, Label]) -> Analysis:
    """A label that was taken away gives way to what was read from the table."""
    read = {column.name: column for column in table.columns}

    def named(measure: Described) -> Described:
        own = matching(measure.name, labels)
        label, column = labels[own] if own else Label(), read.get(measure.name)
        is_yes_no = measure.kind == "number" and measure.value_names[:2] == YES_NO
        return replace(
            measure,
            caption=label.caption.strip(),
            unit=label.unit.strip() or (column.unit if column else ""),
            value_names=(*(YES_NO if is_yes_no else ()), *label.value_names),
            code=label.code.strip(),
        )

    def renamed(protocol: Protocol) -> Protocol:
        measures = tuple(map(named, protocol.measures))
        return protocol if measures == protocol.measures else replace(protocol, measures=measures)

    def holding(holder: Holder) -> Holder:
        if isinstance(holder, Result) and holder.name == "version":
            return holder  # it keeps the words in which it was approved
        protocol = holder.protocol and renamed(holder.protocol)
        return holder if protocol is None or protocol is holder.protocol else replace(holder, protocol=protocol)

    cohort = analysis.cohort
    if any(named(test.measure) != test.measure for test in cohort.tests):
        cohort = replace(cohort, tests=tuple(map(named, cohort.tests)))
    return replace(
        analysis,
        cohort=cohort,
        methods=tuple(map(holding, analysis.methods)),
        layering=analysis.layering and holding(analysis.layering),
        other_layering=analysis.other_layering and holding(analysis.other_layering),
        reviewed=replace(analysis.reviewed, results=tuple(map(holding, analysis.reviewed.results))),
    )
