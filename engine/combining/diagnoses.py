"""The outcome, from a file of diagnoses: the codes in its cells, the system of each, and how certain it is.

Codes are found by their shape, however many a cell holds. Points and letter case do not matter, and 38.9 is 038.9.
Where the points are gone too, 389 may be two diagnoses, so a search for 038 is refused.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from engine.combining import vocabulary
from engine.combining.export import Export
from engine.combining.rows import match
from engine.combining.texts import BLANK, Texts, as_code, as_id
from engine.combining.vocabulary import DESCRIPTION, Certainty, certainty_of, is_called, system_of
from engine.expressions.syntax import name_text, value_text
from engine.model.arrays import Flags, Ints
from engine.model.costs import OR, RESERVED
from engine.model.messages import Answer, InputError, Notice, Question
from engine.model.recipe import Diagnoses, Recipe
from engine.model.table import matching
from engine.reading.notes import counted, quoted
from engine.reading.values.cells import folded

OUTCOME, POSITIVE, NEGATIVE = "outcome", "positive", "negative"
NONE = "none"  # the outcome of those with none of several named diagnoses
COMMONEST = 300  # codes that are offered
_FEW_KINDS = 4  # values, up to which a column that nobody knows may say how its diagnoses are meant
_LONGEST_ICD9 = 5  # digits; a longer number is a concept, whose first digits say nothing

# A comma before one or two last digits is a decimal comma, as in 584,9. German codes may end in their certainty.
_CODE = re.compile(
    r"(?<![A-Z\d.])(?P<stem>[A-Z]*\d[A-Z\d]*)(?:\.(?P<detail>[A-Z\d]+)|\.-|,(?P<decimals>\d\d?)(?![\d.]))?"
    r"(?:[†*!+]?[ (]*(?<![A-Z\d])(?P<mark>[GVAZ])[LRB]?(?= *(?:$|[,;|/)\]}]|[A-Z]\d)))?"
)
_VITAMIN = re.compile(r"\bVIT(?:AMIN[AE]?)?\.?[ -]*B-?12\b|\bB12(?=[ -]*(?:DEFIC|MANGEL|BRIST))")
# Denmark puts a D before each code of ICD-10. ICD-11 has codes from DA to DE, but none beyond.
_DANISH, _SURELY_DANISH = re.compile(r"D[A-Z]\d\d"), re.compile(r"\bD[F-Z]\d\d")
_LOOKALIKES = str.maketrans("АВЕКМНОРСТХΑΒΕΚΜΗΟΡΤΧΙΝΖ", "ABEKMHOPCTXABEKMHOPTXINZ")  # Cyrillic and Greek
_BETWEEN_CODES = re.compile(r"[;|]|,(?= )")
_MARKED = re.compile(r"([A-Z]\d{2,4})([GVAZ])[LRB]?")
_PATTERN = re.compile(
    r"(?:(?:ICD-?)?(9|10):)?([A-Z]*\d[A-Z\d.]*?)(?:\.?[-*%]|\.X+|\.)?(?: ?(?:-|\.\.|TO|BIS|THRU) ?([A-Z]?\d[A-Z\d.]*))?"
)


class Code(NamedTuple):
    text: str  # with its point, if it had one
    system: str  # "9" or "10" if its shape shows that revision of the ICD
    certainty: Certainty
    is_number: bool  # and so may have lost zeros in a spreadsheet

    @property
    def key(self) -> str:
        return self.text.replace(".", "")


class Pattern(NamedTuple):
    """The start of a code, or a range of starts. Where `low` is empty, `words` are looked for in the cell."""

    low: str
    high: str
    system: str
    words: str = ""

    def fits(self, key: str) -> bool:
        if key[:1].isdigit() != self.low[:1].isdigit():
            return False
        return bool(self.low) and self.low <= key[: len(self.low)] and key[: len(self.high)] <= self.high


@dataclass(frozen=True, eq=False)
class Outcome:
    column: Texts
    by_prefix: dict[str, int]  # rows of the table
    commonest: tuple[tuple[str, str, int], ...]  # (code, its description if the file has one, ids that have it)
    unsettled: int  # rows that are not coded, or only suspected
    notices: tuple[Notice, ...]
    questions: tuple[Question, ...]

    @property
    def found(self) -> tuple[str, ...]:
        """The outcomes that were sought, less any named diagnosis that nobody has."""
        return tuple(name for name in self.column.texts[1:] if name == POSITIVE or self.count(name))

    def count(self, value: str) -> int:
        return int(np.count_nonzero(self.column.codes == self.column.texts.index(value)))


def _system_by_shape(code: str) -> str:
    """Both revisions have codes in E and V. ICD-9's in E have three digits before the point, the first 0, 8 or 9."""
    stem, point, _ = code.partition(".")
    if stem[0].isdigit():
        return "9" if len(stem) <= _LONGEST_ICD9 else ""
    if stem[0] == "E" and stem[1:2] in ("0", "8", "9"):
        return ("9" if len(stem) > 3 else "10") if point else ""
    return "" if stem[0] == "V" else "10"


def _in_latin(text: str) -> str:
    """With a Latin letter for one of another script that looks like it and begins a code."""
    return text if text.isascii() else re.sub(r"\b\w(?=\d\d)", lambda letter: letter[0].translate(_LOOKALIKES), text)


def read_pattern(typed: str, flag: str = "") -> Pattern:
    """What the user means by a positive code such as N17, I21.4, I20-I25, 410.x or ICD9:V45."""
    text = re.sub(r"^([A-Z]\d\d)X$", r"\1", _in_latin(folded(typed).upper().strip('"= ')))  # an X only fills I10 up
    if not (found := _PATTERN.fullmatch(text.replace(",", "."))):
        if not any(map(str.isalnum, text)):
            raise InputError(f"“{typed}” is not the start of a code. Give one such as N17.", flag)
        return Pattern("", "", "", text)
    system, first, last = found[1], found[2], found[3] or found[2]
    if first[0].isalpha() and last[0].isdigit():  # as in I20-25
        last = first[0] + last
    low, high = first.replace(".", ""), last.replace(".", "")
    if low[: len(high)] > high or low[0].isdigit() != high[0].isdigit():
        if low.isdigit() and len(high) == 1:  # a check digit, as LOINC has
            return Pattern("", "", "", text)
        raise InputError(f"“{typed}” is no range of codes. Give the lower first, as in I20-I25.", flag)
    return Pattern(low, high, system or _system_by_shape(first + "." * (first[0] == "E" and len(first) == 3)))


def takes_in(typed: str, code: str) -> bool:
    """Whether a positive code, as far as it has been typed, takes in this code of the file's."""
    try:
        pattern = read_pattern(typed)
    except InputError:
        return False
    return code.startswith(pattern.words) if pattern.words else pattern.fits(code.replace(".", ""))


def _certainty_around(words: str) -> Certainty | None:
    """What the words beside a code say of it: all of them, their first or last clause, or a question mark."""
    if words.strip() in ("NO", "NOT"):
        return Certainty.EXCLUDED
    clauses = [clause for clause in re.split(r"[,;:()]| - ", words) if len(clause.strip()) > 1]
    meanings = (certainty_of(text) for text in (words, *clauses[:1], *clauses[-1:]))
    return next((meaning for meaning in meanings if meaning is not None), Certainty.SUSPECTED if "?" in words else None)


def _own_words(code: re.Match[str]) -> str:
    """What stands beside one of a cell's several codes, if separators show that it is about this one."""
    before = _BETWEEN_CODES.split(code.string[: code.start()])[-1]
    after = _BETWEEN_CODES.split(code.string[code.end() :])[0]
    return "" if _CODE.search(words := f"{before} {after}") else words


def codes_in(text: str, has_points: bool, has_marks: bool) -> list[Code]:
    """The codes of one cell. The flags tell whether its column writes points, and ends codes in their certainty."""
    text = _in_latin(folded(text).upper().removeprefix('="').removesuffix('"'))
    text = re.sub(r"\^I(?:9|10)\w*", "", text)  # HL7 names the system after the code and its words
    text = _VITAMIN.sub("VITAMIN", re.sub(r"^([A-Z]) (?=\d\d(?:\.|$))", r"\1", text))
    found = list(_CODE.finditer(text if has_points else as_code(text)))
    is_number = len(found) == 1 and text.replace(",", "").replace(".", "").isdigit()
    codes: list[Code] = []
    for part in found:
        stem, detail, mark = part["stem"], (part["detail"] or part["decimals"] or ""), part["mark"]
        if stem.isdigit() and not detail and codes and re.search(r"[A-Z]{3}(?<!AND) $", text[: part.start()]):
            continue  # a number in the first code's description
        if stem.isdigit() and len(stem) < 3:
            if not (is_number or detail):
                continue  # a number among words
            stem = stem.zfill(3)
        code = f"{stem}.{detail}" if detail else stem
        # The American ICD-10 has letters too, but in the seventh place, after the point, or for tumours.
        if (marked := _MARKED.fullmatch(stem + detail)) and (has_marks or (detail[:1].isdigit() and stem[0] != "C")):
            code, mark = code[: code.rindex(marked[2])].rstrip("."), marked[2]
        words = _CODE.sub(" ", text) if len(found) == 1 else _own_words(part)
        certainty = certainty_of(mark) if mark else _certainty_around(words) if words.strip(" .,") else None
        system = _system_by_shape(code + "." * has_points)
        codes.append(Code(code, system, Certainty.CONFIRMED if certainty is None else certainty, is_number))
    return codes


def _may_be_a_word(code: Code, cell: str) -> bool:
    """As T12 may in "fracture of T12". A point or brackets make it a code."""
    is_bare = bool(code.text) and "." not in code.text and not re.search(rf"[(\[]{code.text}[)\]]", cell)
    return is_bare and bool(re.search(r"[^\W\d_]{3}", cell))


class Entries:
    """Every code of the file's rows that count. The arrays have one place for each."""

    def __init__(self, export: Export, choice: Diagnoses, keys: Texts, counting: Flags, unused: list[str]) -> None:
        self.codes: list[Code] = []  # distinct for each column and cell
        self.cells: list[str] = []  # in which each of those stood
        self.in_prose: list[str] = []  # for each that may be a word in a column of free text, that column
        self.has_points = self.is_danish = False
        rows, which, systems = [], [], []
        for name in choice.codes:
            column = export.texts(name).mapped(lambda text: as_id(text) and text)
            in_rows, in_codes = self._add(name, column, counting & (keys.codes != BLANK))
            rows.append(in_rows)
            which.append(in_codes)
            # A column that is called icd9 says less than the shape of its codes, as files outlive their headers.
            systems.append(np.full(len(in_rows), int(system_of(name) or 0)))
        self.rows, self.which = np.concatenate(rows), np.concatenate(which)
        self.keys = keys.codes[self.rows]
        self.certainties = np.array([code.certainty for code in self.codes], dtype=int)[self.which]
        self.unexplained = {name: export.texts(name).take(self.rows) for name in unused}
        self.systems = self._systems(export, choice, np.concatenate(systems))

    def _add(self, name: str, column: Texts, counting: Flags) -> tuple[Ints, Ints]:
        texts = [text.upper() for text in column.texts]
        has_points = any(re.search(r"\d\.(?!0$)[\dA-Z]|\d,\d\d?$", text) for text in texts)
        has_marks = any(re.search(r"\b[A-Z]\d\d\.?\d{0,2} ?[GV]\b", text) for text in texts)
        self.has_points |= has_points
        self.is_danish |= any(map(_SURELY_DANISH.search, texts))
        wordy = Code("", "", Certainty.CONFIRMED, False)  # a cell without a code may still match words
        by_text = [codes_in(text, has_points, has_marks) or [wordy] for text in texts]
        counts = np.array(list(map(len, by_text)), dtype=int)
        firsts = len(self.codes) + np.cumsum(counts) - counts
        self.codes += [code for codes in by_text for code in codes]
        self.cells += [text for text, codes in zip(texts, by_text, strict=True) for _ in codes]
        is_prose = 2 * by_text.count([wordy]) > len(texts)
        for text, codes in zip(texts, by_text, strict=True):
            self.in_prose += (name * (is_prose and _may_be_a_word(code, text)) for code in codes)
        rows = np.flatnonzero(counting & (column.codes != BLANK))
        repeats = counts[column.codes[rows]]
        within = np.arange(repeats.sum()) - np.repeat(np.cumsum(repeats) - repeats, repeats)
        return np.repeat(rows, repeats), np.repeat(firsts[column.codes[rows]], repeats) + within

    def _systems(self, export: Export, choice: Diagnoses, by_name: Ints) -> Ints:
        """As the file states it, or else as the code's shape shows, the id's other codes, or the column's name."""
        systems = np.array([int(code.system or 0) for code in self.codes], dtype=int)[self.which]
        if choice.system:
            column = export.texts(choice.system)
            stated = column.spread([int(system_of(text) or 0) for text in column.texts], 0, int)[self.rows]
            systems = np.where(stated, stated, systems)
        for name, column in list(self.unexplained.items()):
            # Whatever its name, a column states the system if each of its values goes with one, and both occur.
            shown = [set(systems[column.codes == code].tolist()) - {0} for code in range(len(column.texts))]
            if sorted(map(tuple, shown)) == [(9,), (10,)]:
                systems = np.where(systems, systems, column.spread(list(map(min, shown)), 0, int))
                del self.unexplained[name]
        has_9, has_10 = (np.isin(self.keys, self.keys[systems == system]) for system in (9, 10))
        return np.where(systems, systems, np.where(has_9 == has_10, by_name, np.where(has_9, 9, 10)))

    def matching(self, pattern: Pattern) -> Flags:
        """Which entries the pattern takes in, whatever their certainty."""
        if pattern.words:
            words = re.compile(rf"(?<![^\W_]){re.escape(pattern.words)}")
            return np.array([bool(words.search(cell)) for cell in self.cells], dtype=bool)[self.which]
        numbers = [code for code in self.codes if code.key.isdigit()]
        are_mixed = any(len(code.key) <= _LONGEST_ICD9 for code in numbers)
        # A spreadsheet shows 250.00 as 250, and then no code has a last 0 after its point.
        pads = self.has_points and not any(re.search(r"\.\d*0$", code.text) for code in numbers)

        def fits(code: Code) -> bool:
            key = code.key.ljust(_LONGEST_ICD9, "0") if pads and code.is_number else code.key
            if key.isdigit() and len(code.text.partition(".")[0]) > _LONGEST_ICD9:
                return key == pattern.low or (not are_mixed and len(pattern.low) <= _LONGEST_ICD9 and pattern.fits(key))
            return pattern.fits(key) or (self.is_danish and bool(_DANISH.match(key)) and pattern.fits(key[1:]))

        hits = np.array(list(map(fits, self.codes)), dtype=bool)[self.which]
        is_shared = pattern.low[0] in "EV" and pattern.system and (self.systems == int(pattern.system)).any()
        return hits & np.isin(self.systems, (0, int(pattern.system))) if is_shared else hits

    def refuse_prefixed(self, typed: str, pattern: Pattern, name: str, flag: str) -> None:
        """Refuse a code that nobody has, where most codes have more letters and some end as it begins."""
        keys = [code.key for code in self.codes if code.key]
        longer = {key: found[1] for key in keys if (found := re.fullmatch(r"[A-Z]+([A-Z]\d\d.*)", key))}
        doubted = [key for key, rest in longer.items() if pattern.low and pattern.fits(rest)]
        if doubted and not self.is_danish and 2 * len(longer) > len(set(keys)):
            raise InputError(
                f"No code of {name} begins with “{typed}”, but it has {quoted(doubted)}. If those are meant, give the "
                "code with the letters that this file puts before it.",
                flag,
            )

    def refuse_lost_zeros(self, typed: str, pattern: Pattern, name: str, flag: str) -> None:
        """Without a point, nothing shows whether 389 was 0389."""
        numbers = [code for code, cell in zip(self.codes, self.cells, strict=True) if code.is_number and cell[0] != "0"]
        if self.has_points or not pattern.low.startswith("0") or any(cell[0] == "0" for cell in self.cells):
            return
        if doubted := [code.key for code in numbers if len(code.key) < _LONGEST_ICD9 and pattern.fits(f"0{code.key}")]:
            raise InputError(
                f"The codes of {name} have no points and have lost their leading zeros, so {quoted(doubted)} may be "
                f"“{typed}” or another diagnosis. Export the codes as text, or give them as this file has them.",
                flag,
            )


def find_outcome(export: Export, recipe: Recipe, ours: Texts) -> Outcome:
    """The outcome of each of our ids, by the recipe's positive codes or its named diagnoses."""
    choice = recipe.diagnoses
    assert choice is not None
    label = next((name for name in export.names if is_called(DESCRIPTION, name) and name not in choice.codes), "")
    filtered_by = export.columns_in(choice.only_if, "--diagnoses-if")
    code_columns = [export.spelling(name, "--code") for name in choice.codes]
    used = [choice.link.key, *code_columns, label, choice.system, choice.certainty, *filtered_by]
    unused = [
        name for name in export.names if not matching(name, [*used, *recipe.ignored]) and _may_qualify(export, name)
    ]
    export.load([*used, *unused])
    found = match(export, choice.link, ours)
    counting = np.ones(len(found.keys), dtype=bool)
    if choice.only_if:
        counting = export.rows_meeting(choice.only_if, "--diagnoses-if", recipe)
    entries = Entries(export, choice, found.keys, counting, unused)

    def rows_with(keys: Ints) -> Flags:
        return np.isin(found.of_row, keys[keys != BLANK])

    hits: dict[str, Flags] = {}
    questions: list[Question] = []
    sought, no_entry = {}, np.zeros(len(entries.rows), dtype=bool)
    for outcome, codes in _codes_by_outcome(choice).items():
        its_hits, asked = _find_codes(entries, codes, export.name, outcome if choice.named else "")
        sought[outcome] = np.logical_or.reduce([no_entry, *its_hits.values()])
        hits, questions = hits | its_hits, questions + asked
    positive = np.logical_or.reduce(list(sought.values()))
    certainties = entries.certainties
    if choice.certainty and export.spelling(choice.certainty) not in filtered_by:
        column = export.texts(choice.certainty).take(entries.rows)
        meanings = {text: certainty_of(text, choice.certainty) for text in column.texts}
        stated = [Certainty.CONFIRMED if meaning is None else meaning for meaning in meanings.values()]
        certainties = np.minimum(certainties, column.spread(stated, Certainty.CONFIRMED, int))
        strange = [text for text in column.take(positive).texts if meanings[text] is None and not _names_a_part(text)]
        if len(meanings) > 1 and strange:
            questions.append(ask_about_values(choice.certainty, strange, export.name, "--diagnoses-if"))
    confirmed = certainties == Certainty.CONFIRMED
    if not recipe.is_old:
        questions += _ask_about_columns(entries, positive & confirmed, export.name)
        questions += _ask_about_prose(entries, positive & confirmed, export.name, recipe.ignored)
    by_prefix = {typed: int(rows_with(entries.keys[hit & confirmed]).sum()) for typed, hit in hits.items()}
    # The outcome is the first of these whose rows hold the id.
    outcomes = {outcome: rows_with(entries.keys[hit & confirmed]) for outcome, hit in sought.items()}
    values = np.select(list(outcomes.values()), range(1, len(outcomes) + 1), 0).astype(np.int32)
    is_coded = np.logical_or.reduce([export.texts(name).mapped(as_id).codes != BLANK for name in code_columns])
    uncoded = ~rows_with(found.keys.codes[is_coded])
    suspected = rows_with(entries.keys[positive & (certainties == Certainty.SUSPECTED)]) & (values == 0)
    excluded = int((rows_with(entries.keys[positive]) & (values == 0) & ~suspected).sum())
    counts = {"uncoded": int(uncoded.sum()), "suspected": int(suspected.sum())}
    unsettled, notices = (
        sum(counts.values()),
        [notice for notice in found.notices if notice.values["spare"] or notice.values["loosely"]],
    )
    if choice.absent == "unknown":
        values[uncoded | suspected] = BLANK
    if unsettled and choice.absent:
        notices.append(Notice(f"absent_is_{choice.absent}", "info", dict(counts), count=unsettled, file=export.name))
    elif unsettled:
        questions.append(_ask_about_unsettled(export.name, len(ours), **counts))
    if overlapping := int((np.sum(list(outcomes.values()), axis=0) > 1).sum()):
        notices.append(Notice("diagnoses_overlap", "warning", count=overlapping, file=export.name))
    if excluded:
        notices.append(Notice("diagnoses_excluded", "info", count=excluded, file=export.name))
    if unmatched := tuple(typed for typed, hit in hits.items() if not rows_with(entries.keys[hit]).any()):
        notices.append(Notice("unused_codes", "warning", {"prefixes": unmatched}, file=export.name))
    if (
        recipe.is_old
        and not choice.named
        and (changed := _count_changed(export, choice, found.keys, found.of_row, values))
    ):
        notices.append(Notice("outcomes_changed", "warning", count=changed, file=export.name))
    commonest = _commonest(export, entries, np.isin(entries.keys, found.of_row), label)
    column = Texts(values, (NONE if choice.named else NEGATIVE, *outcomes))
    return Outcome(column, by_prefix, commonest, unsettled, tuple(notices), tuple(questions))


def _names_a_part(text: str) -> bool:
    return (len(text) > 3 or text in ("HD", "ND")) and vocabulary.mentions(vocabulary.PART_OF_A_VISIT, text)


def _may_qualify(export: Export, name: str) -> bool:
    """Whether a column has a few values, and neither they nor its name show that it says something else."""
    values = [text for text in export.head[name].texts if as_id(text)]
    if not 0 < len(values) <= _FEW_KINDS or name in export.dates or vocabulary.names_an_id(name):
        return False
    if vocabulary.mentions(vocabulary.CIRCUMSTANCE, name) or vocabulary.mentions(vocabulary.PART_OF_A_VISIT, name):
        return False
    is_rank = all(map(str.isdigit, values)) and {"1", "2"} <= set(values)
    are_initials = any(set(values) <= set(letters) for letters in ("PS", "HN", "MF", "LRB"))  # of a rank, sex or side
    return not (is_rank or are_initials or any(map(_names_a_part, values)))


def _ask_about_columns(entries: Entries, positive: Flags, file: str) -> list[Question]:
    """A question for each unused column that differs among the rows of one positive code."""
    questions = []
    for name, column in entries.unexplained.items():
        kinds = np.unique(np.array([entries.which, column.codes])[:, positive], axis=1)
        if kinds.shape[1] > len(np.unique(kinds[0])):
            values = column.take(positive).texts[:_FEW_KINDS]
            answers = [Answer("Every row counts", "--ignore", (name,))]
            for value in values:
                condition = f"{name_text(name)} <> {value_text(value)}"
                answers.append(Answer(f"Leave out the rows with “{value}”", "--diagnoses-if", (condition,)))
            text = f"In {file}, “{name}” differs among the positive diagnoses. Does it say that some are not confirmed?"
            questions.append(Question("unused_column", text, tuple(answers), name, tuple(values)))
    return questions


def _codes_by_outcome(choice: Diagnoses) -> dict[str, Sequence[str]]:
    """The typed codes of each outcome that is sought, in the order in which they were first named."""
    if choice.named and choice.positive:
        raise InputError("Give either positive codes or named diagnoses, and not both.", "--diagnosis")
    codes: dict[str, Sequence[str]] = {}
    for typed, code in choice.named:
        name = matching(typed, codes) or " ".join(typed.split())
        if not (name and as_id(name)) or OR.strip() in name or matching(name, (NONE, *RESERVED)):
            raise InputError(f"A diagnosis cannot be called “{typed}”. Give it another name.", "--diagnosis")
        codes[name] = (*codes.get(name, ()), code)
    return codes or {POSITIVE: choice.positive}


def _find_codes(
    entries: Entries, codes: Sequence[str], name: str, diagnosis: str
) -> tuple[dict[str, Flags], list[Question]]:
    """The entries that each typed code takes in, and a question for each that is a code of both revisions.

    The codes are those of a named `diagnosis`, or else the positive ones.
    """
    flag, *before = ("--diagnosis", diagnosis) if diagnosis else ("--positive-code",)
    patterns = {typed: read_pattern(typed, flag) for typed in codes}
    with_system = {pattern[:2] for pattern in patterns.values() if pattern.system}
    hits, questions = {}, []
    for typed, pattern in patterns.items():
        if not pattern.system and pattern[:2] in with_system:
            continue  # it has been given again with its system
        entries.refuse_lost_zeros(typed, pattern, name, flag)
        hits[typed] = entries.matching(pattern)
        if not hits[typed].any():
            entries.refuse_prefixed(typed, pattern, name, flag)
        if (
            not pattern.system
            and pattern.low[:1] in ("E", "V")
            and {9, 10} <= set(entries.systems[hits[typed]].tolist())
        ):
            answers = tuple(Answer(f"ICD-{system}", flag, (*before, f"ICD{system}:{typed}")) for system in (10, 9))
            text = f"{name} has “{typed}” in both ICD-9 and ICD-10, where it means other things. Which is meant?"
            questions.append(Question("code_system", text, answers))
    return hits, questions


def ask_about_values(column: str, values: Sequence[str], file: str, flag: str) -> Question:
    """The question about statuses, comparators or certainties that are not understood. `flag` filters that file."""
    others = " and ".join(f"{name_text(column)} <> {value_text(value)}" for value in values)
    answers = Answer("Leave those rows out", flag, (others,)), Answer("Every row counts", "--ignore", (column,))
    text = f"In {file}, “{column}” has values whose meaning is not known. Do those rows count?"
    return Question("unknown_status", text, answers, column, tuple(values[:5]))


def _ask_about_prose(entries: Entries, counted: Flags, file: str, settled: Sequence[str]) -> Iterator[Question]:
    """A question for each column of free text in which something that counts as a code may be a word."""
    doubted: dict[str, dict[str, None]] = {}
    for at in np.unique(entries.which[counted]).tolist():
        if (column := entries.in_prose[at]) and not matching(column, settled):
            doubted.setdefault(column, {})[entries.cells[at]] = None
    for column, cells in doubted.items():
        text = f"In {file}, “{column}” is free text, where a word may look like a code. Do those rows count?"
        yield replace(ask_about_values(column, list(cells), file, "--diagnoses-if"), code="code_in_words", text=text)


def _ask_about_unsettled(file: str, rows: int, uncoded: int, suspected: int) -> Question:
    sentences = [
        f"{file} has no diagnosis for {uncoded:,} of {counted(rows, 'id')}." * bool(uncoded),
        f"In {file}, the diagnosis is only suspected for {counted(suspected, 'id')}." * bool(suspected),
        "What is their outcome?",
    ]
    answers = (
        Answer("Unknown: leave it blank", "--no-diagnosis", ("unknown",)),
        Answer("Negative: they did not have the diagnosis", "--no-diagnosis", ("negative",)),
    )
    return Question("no_diagnosis", " ".join(filter(None, sentences)), answers)


def _count_changed(export: Export, choice: Diagnoses, keys: Texts, of_row: Ints, values: Ints) -> int:
    """How many outcomes differ from those of format 2, which split a cell and compared the start of each part."""
    column, starts = (
        export.texts(choice.code),
        tuple(re.sub(r'[\s.,*"=]', "", typed).upper() for typed in choice.positive),
    )
    parts = (re.split(r"[;|\n]|,(?!\d{1,2}\b)| +(?=[A-Z]\d\d)", text.upper()) for text in column.texts)
    hits = [any(re.sub(r'[\s.,*"=]', "", part).startswith(starts) for part in cell) for cell in parts]
    earlier = (np.isin(of_row, keys.codes[column.spread(hits, False, bool)]) & (of_row != BLANK)).astype(int)
    earlier[(of_row == BLANK) & (choice.absent == "unknown")] = BLANK
    return int(np.count_nonzero(earlier != values))


def _commonest(export: Export, entries: Entries, used: Flags, label: str) -> tuple[tuple[str, str, int], ...]:
    written = [code.text or cell for code, cell in zip(entries.codes, entries.cells, strict=True)]
    codes, rows = Texts(entries.which[used], written).mapped(str), entries.rows[used]
    width = max(len(codes.texts), 1)
    counts = np.bincount(np.unique(entries.keys[used].astype(np.int64) * width + codes.codes) % width)
    row_of = np.zeros(width, dtype=int)
    row_of[codes.codes[::-1]] = rows[::-1]
    order = np.argsort(-counts, kind="stable")[:COMMONEST]
    return tuple(
        (codes.texts[code], label and export.texts(label).at(row_of[code]), int(counts[code]))
        for code in order
        if counts[code]
    )
