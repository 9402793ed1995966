"""The names of the tests' columns."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from engine.combining.export import Export
from engine.combining.texts import BLANK, as_code, first_positions
from engine.model.messages import InputError
from engine.model.recipe import CodeNames
from engine.model.table import name_key
from engine.reading.notes import quoted
from engine.reading.values.cells import tidy


def read_labels(export: Export, choice: CodeNames, codes: Sequence[str]) -> dict[str, str]:
    """The dictionary's label for each of these codes that it has."""
    export.load([export.own(choice.key, "--test-names"), export.own(choice.label, "--test-names")])
    keys, labels = export.texts(choice.key).mapped(as_code), export.texts(choice.label)
    first = first_positions(np.where(labels.codes == BLANK, BLANK, keys.codes), len(keys.texts))
    known = {key: tidy(labels.at(at)) for key, at in zip(keys.texts, first, strict=True) if at != BLANK}
    found = {code: label for code in codes if (label := known.get(code) or known.get(code.lstrip("0")))}
    if not found:
        raise InputError(
            f"{export.name} has none of the tests' codes, such as {quoted(codes[:3])}, in “{choice.key}”.",
            "--test-names",
        )
    return found


def name_tests(codes: Sequence[str], labels: dict[str, str], taken: Collection[str]) -> dict[str, str]:
    """A label that several codes share gets each one's code, and so does one that another column has."""
    wanted = {code: labels.get(code, code) for code in codes}
    shared, others = Counter(map(name_key, wanted.values())), set(map(name_key, taken))
    names = {}
    for code, label in wanted.items():
        if label == code:
            names[code] = f"{code} (test)" if name_key(code) in others else code
        else:
            names[code] = f"{label} ({code})" if shared[name_key(label)] > 1 or name_key(label) in others else label
    return names
