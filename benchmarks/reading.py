"""Reading speed beside the bare libraries, and the refusal at each limit under a memory cap.

Run: python benchmarks/reading.py [speed] [limits]
"""

import argparse
import io
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain, repeat
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
from python_calamine import CalamineWorkbook

from engine.reading.layout.header import column_letters
from engine.reading.source import load_source
from engine.reading.table import read_table

RUNS = 5  # of which the quickest counts
REFUSAL_SECONDS = 5
CAPPED_READ = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 1024**3,) * 2)
from engine.model.messages import InputError
from engine.reading.source import load_source
from engine.reading.table import read_table
try:
    read_table(load_source(sys.argv[1]))
except InputError as error:
    print(error)
"""


def patients(rows: int) -> pd.DataFrame:
    """Thirty columns: measurements of 0 to 3 decimals, three categories and an outcome."""
    random = np.random.default_rng(0)
    numbers = {f"test{n}": random.lognormal(3, 0.5, rows).round(n % 4) for n in range(26)}
    words = {f"sign{n}": random.choice(["absent", "mild", "severe"], rows) for n in range(3)}
    table = pd.DataFrame({**numbers, **words, "outcome": random.choice(["healthy", "disease"], rows)})
    return table.astype({f"test{n}": int for n in range(0, 26, 4)})


def write_xlsx(path: Path, rows: Iterable[bytes]) -> None:
    """A workbook with these rows of XML, since openpyxl takes minutes over millions of cells."""
    empty = io.BytesIO()
    openpyxl.Workbook().save(empty)
    sheet = "xl/worksheets/sheet1.xml"
    with zipfile.ZipFile(empty) as parts, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        for name in parts.namelist():
            if name != sheet:
                book.writestr(name, parts.read(name))
        with book.open(sheet, "w", force_zip64=True) as stream:
            stream.write(b'<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><sheetData>')
            stream.writelines(rows)
            stream.write(b"</sheetData></worksheet>")


def xml_row(number: int, cells: Iterable[object]) -> bytes:
    written = (
        f'<c r="{column_letters(at)}{number}"'
        + (f' t="inlineStr"><is><t>{cell}</t></is></c>' if isinstance(cell, str) else f"><v>{cell}</v></c>")
        for at, cell in enumerate(cells)
    )
    return f'<row r="{number}">{"".join(written)}</row>'.encode()


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds on a worker thread, and the longest that the main thread was kept waiting, as the window would be."""
    worker = threading.Thread(target=work)
    start = last = time.perf_counter()
    worker.start()
    stall = 0.0
    while worker.is_alive():
        worker.join(0.02)
        stall, last = max(stall, time.perf_counter() - last), time.perf_counter()
    return last - start, stall


def compare(label: str, path: Path, rows: int, bare: Callable[[], object], target: float) -> bool:
    read: list[int] = []
    runs = [(timed(bare), timed(lambda: read.append(len(read_table(load_source(path)))))) for _ in range(RUNS)]
    theirs, (ours, stall) = min(run[0][0] for run in runs), min(run[1] for run in runs)
    print(
        f"{label}: {ours:.2f} s, the library alone {theirs:.2f} s, ratio {ours / theirs:.2f} (target {target}); "
        f"longest stall {1000 * stall:.0f} ms"
    )
    return read == [rows] * RUNS and ours <= target * theirs


def speed(folder: Path) -> bool:
    text, book = folder / "patients.csv", folder / "patients.xlsx"
    patients(1_000_000).to_csv(text, index=False)
    table = patients(100_000)
    rows = chain([table.columns], table.itertuples(index=False))
    write_xlsx(book, (xml_row(number, row) for number, row in enumerate(rows, 1)))

    def calamine() -> object:
        return CalamineWorkbook.from_path(book).get_sheet_by_index(0).to_python()

    met = compare("CSV, 1,000,000 × 30", text, 1_000_000, partial(pd.read_csv, text), 3)
    return compare("xlsx, 100,000 × 30", book, 100_000, calamine, 2) and met


def write_csv(path: Path, rows: int, columns: int) -> None:
    with path.open("wb") as file:
        file.write(",".join(f"test{n}" for n in range(columns)).encode() + b"\n")
        file.writelines(repeat(b",".join([b"1.5"] * columns) + b"\n", rows))


def write_huge(path: Path) -> None:
    with path.open("wb") as file:
        file.truncate(2 * 1024**3 + 1)


def limits(folder: Path) -> bool:
    header = xml_row(1, [f"test{n}" for n in range(30)])
    cases: dict[str, tuple[Callable[[Path], None], str]] = {
        "rows.csv": (partial(write_csv, rows=2_000_001, columns=10), "2,000,000 rows"),
        "columns.csv": (partial(write_csv, rows=100, columns=2001), "2,000 columns"),
        "cells.csv": (partial(write_csv, rows=500_001, columns=100), "50,000,000 cells"),
        "bytes.csv": (write_huge, "2 GB"),
        "columns.xlsx": (partial(write_xlsx, rows=[xml_row(1, range(2001))]), "2,000 columns"),
        "cells.xlsx": (
            partial(write_xlsx, rows=chain([xml_row(1, range(100))], (xml_row(n, [1]) for n in range(2, 600_000)))),
            "50,000,000 cells",
        ),
        "stray-cell.xlsx": (partial(write_xlsx, rows=[header, xml_row(1_048_576, [1])]), "stray cells"),
        "unpacked.xlsx": (partial(write_xlsx, rows=repeat(b" " * 2**20, 2049)), "2 GB"),
    }
    met = True
    for name, (write, cause) in cases.items():
        write(folder / name)
        start = time.perf_counter()
        done = subprocess.run([sys.executable, "-c", CAPPED_READ, folder / name], capture_output=True, text=True)
        seconds = time.perf_counter() - start
        print(f"{seconds:.1f} s  {done.stdout.strip() or f'{name} was not refused. {done.stderr[-200:]}'}")
        met &= cause in done.stdout and seconds <= REFUSAL_SECONDS
        (folder / name).unlink()
    return met


def main() -> int:
    parts = {"speed": speed, "limits": limits}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="speed, limits, or both by default")
    with tempfile.TemporaryDirectory() as folder:
        met = [parts[name](Path(folder)) for name in parser.parse_args().parts or parts]
    print("All targets are met." if all(met) else "A target is missed.")
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
