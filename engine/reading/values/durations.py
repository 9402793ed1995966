"""Lengths of time as people write them (1:45, 7 months, 32+6), and titres that a spreadsheet took for times."""

import re
import unicodedata
from collections import Counter
from dataclasses import replace

import numpy as np

from engine.reading.grid import Cells
from engine.reading.notes import ColumnNotes
from engine.reading.values.categories import size_on
from engine.reading.values.cells import NO_UNIT, Token, parse_cell
from engine.reading.values.ids import name_words
from engine.reading.values.parsed import Parsed

HOURS = "h"

_DURATION = re.compile(r"(?:(\d{1,5}) days?,? )?(\d{1,5}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_NAME = re.compile(r"\b(duration|dauer|durée|elapsed|delay|wait|waiting|stay|los|tat|turnaround|interval|since|to)\b")
_AGE = re.compile(r"\b(age|aged|alter|âge|edad|idade|età|leeftijd|wiek|возраст)\b|年[齢龄齡]|나이")
_GESTATION = re.compile(r"gestat|menstrual|pregnan|\b(ga|ega|pma|ssw|pog|terme)\b|孕周|胎龄|在胎")
# Each unit's length in days, and its spellings.
_UNITS = {
    "years": (365.25, r"y|yrs?|years?|y[/.]?o|jahren?|ja[ah]r|j|лет|года?|ans?|años?|anos?|ann[oi]|[岁歲歳才]"),
    "months": (
        365.25 / 12,
        r"m|mos?|mths?|mons?|months?|m[/.]o|monaten?|monat|mois|mes(?:es|e|i)?|mnd|maand(?:en)?|мес\w*|[个個かヶカ]?月",
    ),
    "weeks": (7.0, r"w|wks?|weeks?|wochen?|semaines?|sem(?:anas?)?|settiman[ae]|weken|нед\w*|[周週]"),
    "days": (1.0, r"d|days?|tagen?|tag|jours?|d[ií]as?|giorn[oi]|dagen|дн\w*|[天日]"),
    HOURS: (1 / 24, r"h|hrs?|hours?|std|stunden?|heures?|horas?|小时|時間"),
    "min": (1 / 1440, r"mins?|minutes?|minuten|分钟?"),
}
_PART = re.compile(r"(\d+(?:[.,]\d+)?) ?([^\W\d]+(?:/o)?)\.?(?: old)?(?:,| and| ?\+)? ?")
_WEEKS_AND_DAYS = re.compile(
    r"(\d\d?) ?(?:(?:w|wks?|weeks?|s|sa|ssw|[周週]) ?\+? ?|\+ ?|[ -](?=\d/7))([0-6])(?:/7|/40)? ?"
    r"(?:w[eks]*|d|j|sa|ssw|[周週天])?"
)
# As clinicians write ages: 6/12 is six months, and 38/40 a gestation of 38 weeks.
_SHORTHAND_UNITS = {"/7": "days", "/12": "months", "/52": "weeks", "/40": "weeks", "sa": "weeks", "ssw": "weeks"}
_SHORTHAND = re.compile(rf"(\d\d?) ?({'|'.join(_SHORTHAND_UNITS)})")
_CLOCK = re.compile(r"(?:1899-12-3[01][ T])?(?:(\d) days?,? )?(\d{1,3}):([0-5]\d)(:00)?(?: ?([ap])m)?", re.IGNORECASE)
_MOST_TITRES = 40  # distinct cells
_TEXTS_SEEN = 1000


def are_durations(column: Parsed, name: str) -> bool:
    """Whether a column's cells such as 1:45 are lengths of time.

    08:30 may as well be a time of day, so the name must say otherwise, or some cell must reach a whole day.
    """
    words = column.where(lambda token: token.kind == "word" or ":" in token.unit)
    if not words.any() or not any(":" in text for text in column.texts[:20]):
        return False
    found = [match for text in column.chosen(words) if (match := _DURATION.fullmatch(text))]
    if 2 * len(found) <= words.sum():
        return False
    return bool(_NAME.search(name_words(name))) or any(match[1] or int(match[2]) >= 24 for match in found)


def in_hours(column: Parsed, notes: ColumnNotes) -> Parsed:
    """The column with each cell such as 1:45 as a number of hours."""
    tokens, changed = list(column.tokens), np.zeros(len(column.tokens), dtype=bool)
    for at in np.flatnonzero(column.where(lambda token: token.kind == "word" or ":" in token.unit)).tolist():
        if match := _DURATION.fullmatch(column.texts[at]):
            days, hours, minutes, seconds = (float(part or 0) for part in match.groups())
            value = round(24 * days + hours + minutes / 60 + seconds / 3600, 4)
            tokens[at], changed[at] = Token("number", value, value), True
    column.note(notes, "durations", "info", changed)
    return replace(column, tokens=tokens, cells=replace(column.cells, unit=HOURS)) if changed.any() else column


def _unit_of_time(word: str) -> str:
    word = word.casefold().removesuffix(" old").removesuffix(".")
    return next((unit for unit, (_, spellings) in _UNITS.items() if re.fullmatch(spellings, word)), "")


def _length(text: str, token: Token, is_age: bool) -> Token | None:
    """The cell as a number of its first unit of time, if it is a length of time."""
    text = unicodedata.normalize("NFKC", text).casefold()
    if is_age and text.endswith("-old"):  # as in 6-month-old
        token = parse_cell(text := text.replace("-", " "))
    if (weeks := _WEEKS_AND_DAYS.fullmatch(text)) and (is_age or int(weeks[1]) > 9):  # 3+4 is a Gleason score
        value = int(weeks[1]) + int(weeks[2]) / 7
        return Token("number", value, value, unit="weeks")
    if is_age and (short := _SHORTHAND.fullmatch(text)):
        count, unit = float(short[1]), _SHORTHAND_UNITS[short[2]]
        return Token("number", count, count, unit=unit)
    parts = _PART.findall(text) if not _PART.sub("", text) else []
    units = [_unit_of_time(word) for _, word in parts]
    if len(set(units)) == len(parts) > 1 and all(units):
        units = ["min" if unit == "months" and HOURS in units else unit for unit in units]  # as in 1h 30m
        days = sum(parse_cell(count).value() * _UNITS[unit][0] for (count, _), unit in zip(parts, units, strict=True))
        return Token("number", days / _UNITS[units[0]][0], days / _UNITS[units[0]][0], unit=units[0])
    # Outside an age, a lone letter is as likely a stage, a laboratory's flag or a metre.
    if (is_age or len(token.unit) > 1 or token.unit == HOURS or not token.unit.isascii()) and (
        unit := _unit_of_time(token.unit)
    ):
        return token._replace(unit=unit)
    return None


def in_one_unit_of_time(column: Parsed, notes: ColumnNotes, expected: str | None = None) -> Parsed:
    """The column with all its lengths of time in one unit, which is `expected` if a protocol states one.

    Where nothing shows what the plain numbers among them count, the column is left in mixed units.
    """
    words = name_words(notes.name)
    is_gestation, is_age = bool(_GESTATION.search(words)), bool(_AGE.search(words))
    written = np.flatnonzero(column.where(lambda token: token.kind == "word" or token.unit)).tolist()

    def length(at: int) -> Token | None:
        return _length(column.texts[at], column.tokens[at], is_age or is_gestation)

    if not any(map(length, written[:_TEXTS_SEEN])):
        return column
    lengths = {at: token for at in written if (token := length(at))}
    counts: Counter[str] = Counter()
    for at, token in lengths.items():
        counts[token.unit] += int(column.cells.counts[at])
    plain = column.cells.stored + column.count(
        column.where(lambda token: token.kind == "number" and not token.unit and token.value() != 0)
    )
    if counts.total() + plain < column.cells.counts[written].sum() - counts.total():
        return column  # mostly other words
    has_parts = any(token.point != column.tokens[at].point for at, token in lengths.items())
    named = (_unit_of_time(word) for word in re.findall(r"[^\W\d_]{3,}|(?<=[(\[])\w(?=[)\]])|[岁歳月周週天]$", words))
    stated = expected or column.cells.unit or next(filter(None, named), "")
    commonest = max(counts, key=lambda unit: (counts[unit], _UNITS[unit][0]))
    if stated:
        unit = _unit_of_time(stated)
    elif is_gestation:
        unit = "weeks"
    elif is_age and (counts["years"] or expected is not None or plain >= counts.total() >= counts["months"] > 0):
        unit = "years"  # only an infant's age needs its unit said
    elif not plain or (
        len(counts) == 1 and (has_parts or commonest == "years" or counts.total() > plain * (1 + 8 * is_age))
    ):
        unit = commonest
    else:
        return column if expected is not None else replace(column, cells=replace(column.cells, unit=NO_UNIT))
    if not unit or (set(counts) == {unit} and not has_parts):
        return column
    tokens, changed = list(column.tokens), np.zeros(len(column.tokens), dtype=bool)
    for at, token in lengths.items():
        factor = _UNITS[token.unit][0] / _UNITS[unit][0]
        point, comma = round(token.point * factor, 3), round(token.comma * factor, 3)
        tokens[at], changed[at] = token._replace(point=point, comma=comma, unit=""), point != tokens[at].point
    column.note(notes, "one_unit_of_time", "info", changed, unit=unit)
    return replace(column, tokens=tokens, cells=replace(column.cells, unit=expected or column.cells.unit or unit))


def _minutes(text: str) -> float:
    """Of a cell that a spreadsheet shows as a time, as hours or as a share of a day; else NaN."""
    if clock := _CLOCK.fullmatch(text):
        hours = int(clock[2]) % 12 + 12 * (clock[5] in "pP") if clock[5] else int(clock[2])
        return 1440 * int(clock[1] or 0) + 60 * hours + int(clock[3])
    token = parse_cell(text)
    return token.value() * (60 if token.unit == HOURS else 1440 if token.mark and not token.unit else np.nan)


def restore_titres(name: str, cells: Cells) -> Cells:
    """The cells with 1:80 again where a spreadsheet made 02:20:00 of it.

    It takes times that all lie one hour beyond a series of doubling minutes, as no clock's do.
    """
    first = cells.numbers[:_TEXTS_SEEN]
    if len(cells.texts) > _MOST_TITRES or len(np.unique(first)) > _MOST_TITRES or (first == np.round(first)).any():
        return cells
    written = cells.as_text()
    dilutions = {text: minutes - 60 for text in written.texts if not np.isnan(minutes := _minutes(text))}
    made = {text: round(dilution) for text, dilution in dilutions.items() if not size_on("titres", text)}
    if (
        not made
        or _NAME.search(name_words(name))
        or any(n < 1 or abs(dilutions[text] - n) > 0.1 for text, n in made.items())
    ):
        return cells
    series = {
        *made.values(),
        *(round(2**size.low) for text in written.texts if (size := size_on("titres", text)) and size.low >= 0),
    }
    odd_parts = {dilution // (dilution & -dilution) for dilution in series}
    if odd_parts not in ({1}, {5}, {25}) or len(series) < (2 if len(written.at) > 9 else 3):
        return cells
    return written.reworded([f"1:{made[text]}" if text in made else text for text in written.texts])
