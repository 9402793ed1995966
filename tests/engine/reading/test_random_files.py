"""Seeded runs: random tables in random dialects, and random text through the parsers.

TRIWISE_ROUNDS multiplies the number of cases.
"""

import csv
import math
import os
import random
from contextlib import suppress

import pytest

from engine.cohort.build import study_notices
from engine.cohort.new_patients import read_new_patients
from engine.cohort.prices import read_prices
from engine.cohort.roles import propose_outcome, propose_positive
from engine.cohort.tallies import column_profile
from engine.expressions.formula import derive
from engine.model.messages import InputError
from engine.model.study import Derived, Study
from engine.model.table import ColumnChoice, Measure, ReadOptions
from engine.reading.formats import delimited
from engine.reading.table import raw_rows
from engine.reading.values.cells import parse_amount, parse_cell, parse_date
from tests.engine.reading.samples import contents, csv_text, read, source, xlsx

ROUNDS = int(os.environ.get("TRIWISE_ROUNDS", "1"))
WORDS = ["male", "None", "chest pain", "a, b", "x;y", 'said "no"', "fièvre", "p|q", "nil", "type 2"]
NAMES = ["age", "Hb, g/dl", "T4 (free)", "größe", "CA19-9", "Na", "x;y", "blood pressure", "<b>x</b>"]
PIECES = [
    *"0123456789.,.,-+<>=≤ eE%$€\"'\t;|\n\r\x00#?/^×*()[]:²⁹１٣½−\xa0\ufeffx年",
    *("10", "000", "999", "1,234", "e308", "9" * 20, "NA", "ND", " mg", " g/L", "2+", "Total", "2024-01-31", "1/2/24"),
    *("test", "price", "id", "sep=", "Jan", "inf", "{}"),
]


def random_columns(chance):
    count = chance.choice([3, 8, 40])
    columns = {}
    for name in chance.sample(NAMES, chance.randint(1, 6)):
        decimals, scale, levels = chance.randint(0, 4), chance.choice([1, 100, 1e5]), chance.sample(WORDS, 2)
        numbers = [round(chance.uniform(-0.2, 1) * scale, decimals) + 0.0 for _ in range(count)]
        cells = numbers if chance.random() < 0.7 else chance.choices(levels, k=count)
        columns[name] = [cell if at == 1 or chance.random() < 0.85 else None for at, cell in enumerate(cells)]
    # Its first cell proves the decimal mark, without which 1,234 is rightly refused.
    columns["marker"] = [0.5, *(chance.randint(1, 99) / 4 for _ in range(count - 1))]
    columns["outcome"] = ["ill", "ill", *chance.choices(["ill", "well"], k=count - 2)]
    return dict(chance.sample(list(columns.items()), len(columns)))


def random_file(columns, chance):
    mark, as_workbook = chance.choice(".,"), chance.random() < 0.15
    group, blank = chance.choice(["", "", " ", ",.".replace(mark, "")]), chance.choice(["", "", "NA", "#N/A", "?", "-"])

    def written(cell):
        if isinstance(cell, float) and not as_workbook:
            return f"{cell:,.4f}".rstrip("0").rstrip(".").translate({ord(","): group, ord("."): mark})
        return blank if cell is None else cell

    rows = [list(columns), *([written(cell) for cell in row] for row in zip(*columns.values(), strict=True))]
    if chance.random() < 0.3:
        rows.insert(chance.randint(1, len(rows)), [])
    above = chance.choice([[], [], [["Audit of 2024, ward 3"], []], [["Ward:", "North"], ["Exported:", "2024-01-31"]]])
    rows = [*above, *rows, *chance.choice([[], [], [["* checked twice"]], [[], ["Source: the laboratory"]]])]
    if as_workbook:
        return xlsx(data=rows)
    if chance.random() < 0.3:
        rows = [row + [""] * (len(columns) + 1 - len(row)) for row in rows]
    separator, quoting = chance.choice(",;\t|"), chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    text = csv_text(rows, separator, chance.choice(["\n", "\r\n", "\r"]), quoting=quoting)
    text = chance.choice(["", "", "", f"sep={separator}\n"]) + text
    return text.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"]))


def use_random_route(chance, monkeypatch):
    monkeypatch.setattr(delimited, "HEAD", 0)
    monkeypatch.setattr(delimited, "HEAD_ROWS", chance.choice([6, 1000]))


@pytest.mark.parametrize("block", range(4 * ROUNDS))
def test_any_dialect_gives_the_same_values(block, monkeypatch):
    for seed in range(40 * block, 40 * block + 40):
        chance = random.Random(seed)
        use_random_route(chance, monkeypatch)
        columns = random_columns(chance)
        data = random_file(columns, chance)
        assert contents(read(data)) == columns, f"seed {seed}"


def noise(chance, longest=6):
    return "".join(chance.choices(PIECES, k=chance.randint(0, longest)))


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_any_cell_gives_a_result_or_a_plain_refusal(seed):
    chance = random.Random(seed)
    columns = {"x": read("x\n1\n0\n").columns[0]}
    for _ in range(10_000):
        text = noise(chance)
        token = parse_cell(text)
        assert math.isfinite(token.value()) == (token.kind == "number"), repr(text)
        assert not math.isinf(parse_date(text))
        with suppress(InputError):
            assert math.isfinite(parse_amount(text))
        with suppress(InputError):
            assert len(derive(Derived("y", "x" + text), columns).values) == 2


@pytest.mark.parametrize("block", range(4 * ROUNDS))
def test_any_file_gives_a_table_or_a_plain_refusal(block, monkeypatch):
    tables = 0
    for seed in range(40 * block, 40 * block + 40):
        chance = random.Random(seed)
        use_random_route(chance, monkeypatch)
        width, longest = chance.randint(1, 4), chance.randint(1, 4)
        rows = [[noise(chance, longest) for _ in range(width)] for _ in range(chance.randint(0, 14))]
        rows.insert(chance.randint(0, 2), chance.choice([["test", "price", "x", "id"][:width], []]))
        text = chance.choice([csv_text(rows, chance.choice(",;\t")), noise(chance, 80)])
        kind = chance.choice([None, "number", "category", "text", "date"])
        assert len(raw_rows(source(text), ReadOptions(), 5)) <= 5
        with suppress(InputError):
            read_prices(source(text))
        with suppress(InputError):
            read_new_patients(source(text), [Measure(name="test", kind=chance.choice(["number", "category"]))])
        with suppress(InputError):
            choice = ColumnChoice("test", kind, chance.choice([(), ("1", noise(chance))]))
            table = read(text, header_row=chance.choice([None, None, 1, 2]), columns=(choice,))
            tables += 1
            assert len({column.name for column in table.columns}) == len(table.columns)
            for column in table.columns:
                profile = column_profile(column)
                assert sum(profile.totals) + profile.missing == len(table)
                study_notices(table, Study(outcome=propose_outcome(table), positive=propose_positive(column)))
    assert tables > 8
