import gzip

import numpy as np
import pytest

from engine.model.messages import InputError
from engine.model.table import Source
from engine.reading import chunks
from engine.reading.chunks import LongFile
from engine.reading.formats import delimited
from engine.reading.table import read_table

ROWS = [(f"{at:04}", "BP" if at % 9 else "two\nlines; µ", f"{100 + at}/80") for at in range(60)]
TEXT = "sep=;\nResults of 2024\nvisit;test;value\n" + "".join(f'{key}; "{test}";{value}\n' for key, test, value in ROWS)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    for name, size in (("PIECE", 90), ("HEAD", 0), ("HEAD_ROWS", 12)):
        monkeypatch.setattr(delimited, name, size)
    monkeypatch.setattr(chunks, "SAMPLE_ROWS", 12)


def read(path, data):
    path.write_bytes(data)
    file = LongFile(path)
    pieces = list(file.chunks(list(file.sheet.body.columns)))
    cells = ([[texts[code] for code in codes] for codes, texts in piece] for piece in pieces)
    return file, len(pieces), [row for columns in cells for row in zip(*columns, strict=True)]


@pytest.mark.parametrize(
    "data",
    [TEXT.encode(), TEXT.replace("\n", "\r\n").encode("utf-16"), gzip.compress(TEXT.encode("utf-8-sig"))],
    ids=["plain", "utf-16", "gzip"],
)
def test_the_chunks_hold_every_row_under_the_header_as_it_is_written(tmp_path, data):
    file, count, rows = read(tmp_path / "labs.csv", data)
    assert count > 5
    assert rows == ROWS
    assert file.rows(np.array([0, 59])).tolist() == [3, 62]


@pytest.mark.parametrize(
    ("last", "message"),
    [("1;K;4;5\n", "row 63 has more cells than the 3"), ('1;"K;4\n', "quotation mark in row 63 is not closed")],
)
def test_a_fault_in_a_late_chunk_is_refused_with_its_row(tmp_path, last, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "labs.csv", (TEXT + last).encode())


def test_a_file_beyond_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "MAX_CHUNKED_ROWS", 40)
    with pytest.raises(InputError, match="the limit is 40"):
        read(tmp_path / "labs.csv", TEXT.encode())


def test_late_rows_of_a_table_read_whole_keep_their_leading_zeros():
    ids = [f"{at:04}" for at in range(60)]
    table = read_table(Source("ward.csv", ("id,crp\n" + "".join(f"{key},{int(key) % 7}\n" for key in ids)).encode()))
    assert list(table.column("id").levels) == ids
