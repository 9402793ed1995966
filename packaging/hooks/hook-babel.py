"""Babel with only the languages in which dates are read. All of them would take 33 MB."""

from PyInstaller.utils.hooks import collect_data_files

from engine.combining.times import LANGUAGES

datas = collect_data_files(
    "babel",
    includes=["global.dat", "locale-data/LICENSE*", *(f"locale-data/{name}.dat" for name in ("root", *LANGUAGES))],
)
hiddenimports = ["babel.dates", "babel.localedata", "babel.numbers", "babel.plural"]  # its data files name them
