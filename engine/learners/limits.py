"""The limit on the number of tests that a protocol's learned part may read."""

from collections.abc import Collection, Iterable

from engine.model.cohort import Cohort


def tests_counted(tests: Collection[str], cohort: Cohort) -> int:
    """Those that are read or, if that is more, those ordered for them beyond what the rules require anyway."""
    tariff = cohort.tariff
    required = {name for test in (*tariff.rules.first, *cohort.safeguards.tests) for name in tariff.needs(test)}
    return max(len(tests), len({name for test in tests for name in tariff.needs(test)} - required))


def within_limit(tests: Iterable[str], cohort: Cohort, most: int | None) -> list[str]:
    """Each test in turn, if there is still room for it."""
    kept: list[str] = []
    for test in tests:
        if most is None or tests_counted([*kept, test], cohort) <= most:
            kept.append(test)
    return kept
