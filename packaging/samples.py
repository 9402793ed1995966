"""The heart example, saved in every format that Triwise reads."""

import zipfile
from pathlib import Path
from xml.sax.saxutils import escape

import pandas as pd
import pyreadstat
import xlwt

_ODF = "urn:oasis:names:tc:opendocument:xmlns"
_ODS = "application/vnd.oasis.opendocument.spreadsheet"


def in_every_format(table: Path, folder: Path) -> list[Path]:
    frame = pd.read_csv(table)
    rows = [list(frame.columns), *frame.astype(object).to_numpy().tolist()]
    paths = {kind: folder / f"{table.stem}.{kind}" for kind in ("csv", "xlsx", "xls", "ods", "sav", "dta")}
    # Not UTF-8, so that the encoding detector and a codec that is loaded by name must be there.
    frame.rename(columns={"age": "âge du patient"}).to_csv(paths["csv"], index=False, sep=";", encoding="cp1252")
    frame.to_excel(paths["xlsx"], index=False)
    _write_xls(rows, paths["xls"])
    _write_ods(rows, paths["ods"])
    pyreadstat.write_sav(frame, str(paths["sav"]))
    pyreadstat.write_dta(frame, str(paths["dta"]))
    return list(paths.values())


def _write_xls(rows: list[list[object]], path: Path) -> None:
    book = xlwt.Workbook()
    sheet = book.add_sheet("Patients")
    for row, values in enumerate(rows):
        for column, value in enumerate(values):
            sheet.write(row, column, value)
    book.save(path)


def _ods_cell(value: object) -> str:
    kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
    return f"<table:table-cell office:value-type={kind}><text:p>{escape(str(value))}</text:p></table:table-cell>"


def _write_ods(rows: list[list[object]], path: Path) -> None:
    spaces = " ".join(f'xmlns:{name}="{_ODF}:{name}:1.0"' for name in ("office", "table", "text"))
    body = "".join(f"<table:table-row>{''.join(map(_ods_cell, row))}</table:table-row>" for row in rows)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", _ODS)
        archive.writestr(
            "META-INF/manifest.xml",
            f'<manifest:manifest xmlns:manifest="{_ODF}:manifest:1.0">'
            f'<manifest:file-entry manifest:full-path="/" manifest:media-type="{_ODS}"/></manifest:manifest>',
        )
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="Patients">'
            f"{body}</table:table></office:spreadsheet></office:body></office:document-content>",
        )
