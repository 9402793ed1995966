"""Keeping a category that few patients share, such as a stray remark, out of a protocol that leaves the computer."""

from dataclasses import replace
from functools import cache

import numpy as np

from engine.expressions.syntax import value_text
from engine.model.cohort import FEWEST_SHOWN, Cohort
from engine.model.protocol import Bands, Protocol, Step
from engine.model.table import Column, Measure, name_key

SMALLEST_COHORT = 50  # in a smaller one most values are rare, and nothing would be left to learn from


def without_rare_values(protocol: Protocol, cohort: Cohort) -> Protocol:
    """They count as missing results. The grades of a scale stay, and so does a value that the user typed in a rule."""
    if len(cohort) < SMALLEST_COHORT:
        return protocol
    guards = protocol.safeguards
    conditions = (*guards.red_flags, *([guards.only_if] if guards.only_if else []))
    texts = [*(own.text for own in conditions), *(own.formula for own in protocol.measures)]
    if protocol.method == "edited":
        texts += (value_text(level) for step in protocol.steps for group in step.bands.groups for level in group)
    typed = name_key(" ".join(texts).replace("“", '"').replace("”", '"'))
    tests = (cohort.columns[measure.name] for measure in protocol.measures if measure.name in cohort.columns)
    rare = {test.name: _rare(test, cohort) for test in tests if test.levels and not test.ordered}
    rare |= {own.name: set(own.levels) for own in cohort.eligibility if not (own.ordered or own.name in rare)}
    rare = {name: {own for own in levels if name_key(value_text(own)) not in typed} for name, levels in rare.items()}
    if not any(rare.values()):
        return protocol

    @cache
    def kept(test: str, bands: Bands) -> tuple[Bands, list[int]]:
        groups = [tuple(level for level in group if level not in rare[test]) for group in bands.groups]
        like = [band for band, group in enumerate(groups) if group] or [bands.count]
        return Bands(groups=tuple(filter(None, groups))), like

    def concealed(step: Step) -> Step:
        return step.rebanded(*kept(step.test, step.bands)) if rare.get(step.test) and step.bands.groups else step

    def described(measure: Measure) -> Measure:
        return replace(measure, levels=tuple(own for own in measure.levels if own not in rare.get(measure.name, ())))

    return replace(
        protocol, steps=tuple(map(concealed, protocol.steps)), measures=tuple(map(described, protocol.measures))
    )


def _rare(test: Column, cohort: Cohort) -> set[str]:
    known = ~np.isnan(test.values)
    level = test.values[known].astype(np.int64)
    if cohort.person is not None:
        level = np.unique(cohort.person[known].astype(np.int64) * len(test.levels) + level) % len(test.levels)
    counts = np.bincount(level, minlength=len(test.levels))
    return {name for name, count in zip(test.levels, counts, strict=True) if count < FEWEST_SHOWN}
