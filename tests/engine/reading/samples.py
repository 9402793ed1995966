"""Small files made in memory, and short ways to look at what was read from them."""

import csv
import io
import zipfile
from xml.sax.saxutils import escape

import openpyxl
import pytest
import xlwt

from engine.model.messages import InputError
from engine.model.table import ColumnChoice, ReadOptions, Source
from engine.reading.table import read_table

PATIENTS = [
    ["age", "sex", "tsh", "outcome"],
    [63, "male", 2.5, "ill"],
    [41, "female", 0.027, "well"],
    [57, "female", 11.25, "ill"],
    [70, "male", 4, "well"],
    [35, "male", 1.5, "well"],
]
CLEAN = {
    "age": [63, 41, 57, 70, 35],
    "sex": ["male", "female", "female", "male", "male"],
    "tsh": [2.5, 0.027, 11.25, 4, 1.5],
    "outcome": ["ill", "well", "ill", "well", "well"],
}


def csv_text(rows, separator=",", line_end="\n", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=line_end, **dialect).writerows(rows)
    return text.getvalue()


def xlsx(formats=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cell, number_format in formats:
            sheet[cell].number_format = number_format
    return saved(book)


def xls(rows, number_format="General"):
    book, style = xlwt.Workbook(), xlwt.easyxf(num_format_str=number_format)
    sheet = book.add_sheet("data")
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell, style)
    return saved(book)


def saved(book):
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()


def ods(rows, number_type="float", more_rows="", manifest=""):
    def cell(value):
        kind = "string" if isinstance(value, str) else f'{number_type}" office:value="{value}'
        return f'<table:table-cell office:value-type="{kind}"><text:p>{escape(str(value))}</text:p></table:table-cell>'

    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows) + more_rows
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    content = (
        f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="data">{body}'
        "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": f"<manifest:manifest>{manifest}</manifest:manifest>",
            "content.xml": content,
        }
    )


def zipped(parts):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return data.getvalue()


def source(content):
    """From bytes, text or rows."""
    text = csv_text(content) if isinstance(content, list) else content
    return Source("ward.csv", text.encode() if isinstance(text, str) else text)


def read(content, **options):
    return read_table(source(content), ReadOptions(**options))


def refusal(content, **options):
    with pytest.raises(InputError) as caught:
        read(content, **options)
    return caught.value


def read_cells(cells, name="x", separator=";", decimal_mark=None, **choice):
    """One column beside an outcome: the column, and its notices by code."""
    rows = [[name, "outcome"], *([cell, ("ill", "well")[at % 2]] for at, cell in enumerate(cells))]
    table = read(csv_text(rows, separator), decimal_mark=decimal_mark, columns=(ColumnChoice(name, **choice),))
    return table.columns[0], {notice.code: notice for notice in table.notices if notice.column == name}


def values(column):
    """Numbers, labels or None."""
    return [
        None if value != value else value if column.kind == "number" else column.label(value)
        for value in column.values.tolist()
    ]


def contents(table):
    return {column.name: values(column) for column in table.columns}


def by_code(holder):
    return {notice.code: notice for notice in holder.notices}
