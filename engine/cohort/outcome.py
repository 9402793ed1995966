"""The outcome column's values, and the diagnosis for which each of them stands."""

import re
from collections.abc import Sequence

import numpy as np

from engine.model.arrays import Flags, Ints
from engine.model.messages import InputError, Notice
from engine.model.table import Column
from engine.reading.notes import quoted
from engine.reading.values.cells import parse_cell
from engine.reading.values.ids import name_words
from engine.reading.values.parsed import label_key

# A whole cell that says that nothing is known, so that "fever of unknown origin" stays a diagnosis.
_OF = r"(?:\d+|outcome|result|results|diagnosis|dx|status|histology|biopsy|culture|report|review|patient|consent|still)"
_NOT_KNOWN = re.compile(
    rf"(?:{_OF} )*(?:pending(?: .*)?|await(?:ed|ing)(?: .*)?|unknown|unk|nk|n k|missing|tb[acd]|to be \w+ed"
    r"|outstanding|in progress|under investigation|lost(?: (?:to|in|at|during) .*)?|loss (?:to|of) follow ?up"
    r"|lt?fu|no (?:follow ?up|data|info|information|outcome|result|record)|not (?:yet )?(?:known|recorded"
    r"|available|done|stated|documented|reported|assessed|determined|adjudicated|followed(?: up)?|tested|verified"
    r"|evaluable)(?: yet)?|unavailable|unrecorded|un(?:certain|clear|determined|verified)|indeterminate"
    r"|inconclusive|equivocal|withdr[ae]wn?|drop(?:ped)? ?out|declined|refused|don t know|transferred out|defaulted"
    r"|left (?:ama|(?:against|without|before) .*)|lwbs|absconded|moved away|unreachable|not contactable"
    r"|unable to (?:contact|reach)|unbekannt|ausstehend"
    r"|offen|unklar|nicht (?:bekannt|erhoben)|keine angaben?|k a|fehlt|fehlend|inconnue?|en attente(?: .*)?"
    r"|en cours|perdue?s? de vue|ind[eé]termin[eé]e?|non (?:renseign[eé]e?|connue?|not[oa])|pendiente|pendente"
    r"|desconocid[oa]|desconhecid[oa]|ignorado|sin datos?|no consta|indeterminad[oa]|inconclusivo|(?:p[eé]rdid[oa]"
    r"|perda|pers[oa]) .*(?:segui?miento|seguimento|follow ?up)|sconosciut[oa]|in attesa(?: .*)?|onbekend"
    r"|in afwachting|okänd|ukjent|ukendt|nieznan[ya]|brak danych|bilinmiyor|неизвестн[оы]?й?|нет данных|不明|不详|不詳"
    rf"|未知|待定|待查|失访|失訪|保留|未確定|未定|追跡不能|結果待ち|미상)(?: {_OF})*"
)
_DOUBT = re.compile(r"(?i)\?|\b(?:possibl[ey]|probabl[ey]|likely|suspect(?:ed)?|query|presumed|verdacht auf)\b")


def outcome_counts(column: Column) -> tuple[tuple[str, int], ...]:
    """Each value that occurs, in the column's own order, with its count."""
    distinct, counts = np.unique(column.values[~np.isnan(column.values)], return_counts=True)
    return tuple((column.label(value), int(count)) for value, count in zip(distinct, counts, strict=True))


def known_outcomes(column: Column) -> tuple[str, ...]:
    """Each value that occurs, in the column's own order, but for words such as "pending"."""
    return tuple(map(column.label, np.unique(column.values[rows_known(column)])))


def outcome_flags(column: Column, positive: Sequence[str], literally: bool = False) -> tuple[Flags, Flags]:
    """Which rows have an outcome, and which a positive one. A word such as "pending" is none, unless `literally`."""
    is_positive = rows_holding(column, positive)
    is_known = ~np.isnan(column.values) if literally else rows_known(column) & ~_only_suspected(column, positive)
    return is_known | is_positive, is_positive


def _only_suspected(column: Column, positive: Sequence[str]) -> Flags:
    """The rows with a positive outcome and a doubt, such as "possible PE" or "PE?", which are no negatives."""
    wanted = set(map(name_words, positive))
    doubted = [
        at
        for at, level in enumerate(column.levels)
        if _DOUBT.search(level) and name_words(_DOUBT.sub(" ", level)) in wanted
    ]
    return np.isin(column.values, doubted)


def outcome_diagnoses(column: Column, diagnoses: Sequence[str], literally: bool = False) -> tuple[Flags, Ints]:
    """Which rows have an outcome, and the position of each row's among the diagnoses. Any other outcome is refused."""
    diagnosis = np.full(len(column.values), -1, dtype=np.int8)
    for position, name in enumerate(diagnoses):
        rows = np.isin(column.values, _values_called(column, name))
        if (twice := diagnosis[rows & (diagnosis >= 0)]).size:
            raise InputError(
                f"“{diagnoses[twice[0]]}” and “{name}” are one value of “{column.name}”. Keep one of them."
            )
        diagnosis[rows] = position
    lacking = (diagnosis < 0) & (~np.isnan(column.values) if literally else rows_known(column))
    if lacking.any():
        raise InputError(
            f"The cost matrix has no diagnosis {quoted(map(column.label, np.unique(column.values[lacking])))}, which "
            f"“{column.name}” holds. Give each a column and a row, merge it with another value, or read it as missing."
        )
    return diagnosis >= 0, np.maximum(diagnosis, 0)


def rows_holding(column: Column, labels: Sequence[str]) -> Flags:
    """The rows that hold any of these values, each of which must occur."""
    flags = np.zeros(len(column.values), dtype=bool)
    for wanted in labels:
        matching = np.isin(column.values, _values_called(column, wanted))
        if not matching.any():
            raise InputError(f"“{wanted}” does not occur in the column “{column.name}”. {listed_values(column)}")
        flags |= matching
    return flags


def rows_known(column: Column) -> Flags:
    """The rows that hold neither a blank nor a word for "not known"."""
    unknown = [at for at, level in enumerate(column.levels) if _NOT_KNOWN.fullmatch(name_words(level))]
    return ~np.isnan(column.values) & ~np.isin(column.values, unknown)


def outcome_notices(outcome: Column, known: Flags, positive: Flags) -> list[Notice]:
    """Which values were taken for no outcome, and which for negative if there are several."""
    notices = []
    for code, rows, least in (
        ("outcome_not_known", ~known & ~np.isnan(outcome.values), 1),
        ("several_negatives", known & ~positive, 2),
    ):
        if len(values := np.unique(outcome.values[rows])) >= least:
            labels = tuple(outcome.label(value) for value in values[:20])
            notices.append(Notice(code, "info", column=outcome.name, count=len(values), cells=labels))
    return notices


def listed_values(column: Column) -> str:
    """A sentence that lists a column's first values, for a refusal."""
    distinct = np.unique(column.values[~np.isnan(column.values)])
    return f"Its values are {quoted(map(column.label, distinct[:13]), most=12)}." if len(distinct) else "It is empty."


def _values_called(column: Column, label: str) -> list[float]:
    if label in column.levels:
        return [column.levels.index(label)]
    key = label_key(label)
    if column.levels:
        return [at for at, level in enumerate(column.levels) if label_key(level) == key]
    distinct = np.unique(column.values[~np.isnan(column.values)])
    if column.kind == "number":
        distinct = distinct[np.isclose(distinct, parse_cell(key).value())]
    return [value for value in distinct.tolist() if column.label(value) == key]
