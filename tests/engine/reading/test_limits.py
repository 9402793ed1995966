import struct

import openpyxl
import pandas as pd
import pyreadstat
import pytest

from engine.model.messages import InputError
from engine.reading import source
from engine.reading.source import load_source
from tests.engine.reading.samples import PATIENTS, ods, read, refusal, saved, xlsx


def test_too_many_rows():
    assert "2,000,000 rows" in str(refusal(b"a,b\n" + b"1,2\n" * 2_000_001))


def test_line_ends_inside_cells_and_empty_lines_are_not_rows():
    assert len(read(b"a,b\n" + (b'1,"x' + b"\n" * 700 + b'y"\n') * 3000)) == 3000


def test_too_many_columns():
    rows = [[f"c{n}" for n in range(2001)], [1] * 2001]
    assert "2,000 columns" in str(refusal(rows))
    assert "2,000 columns" in str(refusal(xlsx(data=rows)))
    assert len(read([row[:2000] for row in rows]).columns) == 2000


def test_too_many_cells():
    assert "50,000,000 cells" in str(refusal(b"a," * 1999 + b"a\n" + (b"," * 1999 + b"1\n") * 25_001))


def test_too_many_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MAX_BYTES", 10)
    (tmp_path / "ward.csv").write_bytes(bytes(11))
    with pytest.raises(InputError, match="2 GB"):
        load_source(tmp_path / "ward.csv")


def test_too_many_bytes_once_unpacked():
    data = bytearray(xlsx(data=PATIENTS))
    struct.pack_into("<I", data, data.rfind(b"PK\x01\x02") + 24, 2**31 + 1)
    assert "2 GB" in str(refusal(bytes(data)))


def test_a_stray_cell_far_below_is_refused_before_the_sheet_is_laid_out():
    book = openpyxl.Workbook()
    book.active.append([f"c{n}" for n in range(30)])
    book.active["A1048576"] = "x"
    assert "row 1,048,576" in str(refusal(saved(book)))


def test_formatted_empty_cells_do_not_count():
    assert len(read(xlsx([("XFD1048576", "0.0")], data=PATIENTS))) == 5


def test_repeats_in_an_ods_file_count():
    row = (
        '<table:table-row table:number-rows-repeated="900000"><table:table-cell table:number-columns-repeated="100" '
        'office:value-type="float" office:value="1"/></table:table-row>'
    )
    assert "50,000,000 cells" in str(refusal(ods(PATIENTS, more_rows=row)))


def test_an_spss_file_is_held_to_the_limits(tmp_path):
    pyreadstat.write_sav(pd.DataFrame({f"c{n}": [1.0] for n in range(2001)}), tmp_path / "ward.sav")
    assert "2,000 columns" in str(refusal((tmp_path / "ward.sav").read_bytes()))
