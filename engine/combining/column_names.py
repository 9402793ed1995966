"""What the name of an export's column suggests that it holds."""

import re
from collections.abc import Iterable

from engine.reading.values.ids import is_id_name, is_patient_id_name, name_words

_OF = r"(?:(?:lab|laboratory|result|obs|observation|order|test|source|short|long) ?)?"
_KEY = r"(?: ?(?:id|code|cd|key|no|num|nr|number))?"
_ANALYTE = (
    r"(?:test|analyte?|analyt|assay|item|component|param(?:eter|ètre|etro)?|observation|measurement|variable|loinc"
    r"|investigation|exam(?:en|e|ination)?|concept|event|analyse|analysis|untersuchung|prueba|esame|bepaling|lab)"
)

TEST = re.compile(
    rf"{_OF}{_ANALYTE}(?: concept)?{_KEY}(?: ?(?:name|type))?|code|lbtestcd|lbtest|paramcd|.*(?:項目|项目).*"
)
LABEL = re.compile(rf"{_OF}(?:{_ANALYTE} ?)?(?:name|label|description|desc|title|display|bezeichnung|libellé)")
VALUE = re.compile(
    rf"(?:(?:numeric|num|ord|text) ?)?{_OF}(?:value|val|results?|reading|(?:mess)?wert|ergebnis"
    r"|r[eé]sultat|valeur|valor|resultado|risultato|uitslag|waarde)(?: ?(?:num|numeric|as number|text|value))?"
    r"|lborres|lbstresn|aval|.*(?:結果|结果)値?"
)
UNIT = re.compile(r"(?:.* )?(?:units?|uom|einheit|unit[éà]|unidad(?:es)?|eenheid)(?: .*)?|valueuom|lborresu|単位|单位")
VISIT = re.compile(
    rf"(?:pat )?(?:visit|encounter|enc|admission|hadm|stay|episode|attendance|spell|case|fall|csn|séjour|aufenthalt)"
    rf"(?: occurrence| csn)?{_KEY}(?:nummer)?"
)
LIMIT = re.compile(r"\bref|range|\blow|\bhigh|upper|limit|norm")
OF_A_RESULT = re.compile(
    r"(?:(?:ref|reference|normal) )?(?:range|(?:range )?(?:low|lower|high|upper)(?: limit)?)|priority"
    r"|(?:abnormal )?flag|comments?"
)
NOT_A_PERSON = re.compile(r"specimen|sample|accession|order|provider|doctor|event|result|row|probe|auftrag")
ORDERED = re.compile(r"order|request|anforder")
REPORTED = re.compile(r"store|report|result|verif|issued|authori|release|valid|befund")
COLLECTED = re.compile(r"chart|collect|draw|sampl|specimen|taken|abnahme|entnahme|effective")
START = re.compile(r"admit|admission|arriv|start|in ?time|aufnahme|present|triage|begin")
NOT_OF_A_RESULT = re.compile(r"birth|\bdob\b|geburt|disch|death|entlass")
OUTCOME = re.compile(r"^(?:final )?(?:outcome|diagnosis|diagnose|dx)$")
DESCRIPTION = re.compile(r"(?:.* )?(?:description|desc|title|text|label|bezeichnung|libellé)|(?:diagnosis|dx) name")
DIAGNOSIS_CODES = tuple(map(re.compile, (r"(?:icd|snomed)(?!.*(?:version|title))", r"code", r"diagnos|dx")))
# What is only known once the visit is over.
AFTERWARDS = re.compile(
    r"disch|death|dead|died|deceas|expire|mortal|surviv|\bdod\b|\blos\b|length of stay|out ?time|\bstop\b|\bend\b"
    r"|dispos|readmi|outcome|diagnos|\bdx\b|\bicd|\bdrg|\breason(?:code|desc)|cost|claim|expense|coverage"
    r"|entlass|verstorben|verweil|sortie|décès"
)
PERSONAL = re.compile(
    r"name|^(?:first|last|maiden|prefix|suffix|ssn|drivers|passport|lat|lon|city|county|fips)$|address|street|zip"
    r"|post ?code|phone|e ?mail|birthplace|provider|organi[sz]ation|payer"
)


def is_called(pattern: re.Pattern[str], name: str) -> bool:
    return bool(pattern.fullmatch(name_words(name)))


def mentions(pattern: re.Pattern[str], name: str) -> bool:
    return bool(pattern.search(name_words(name)))


def names_patients(name: str) -> bool:
    """A bare "id" may as well number the rows."""
    return is_patient_id_name(name) and name_words(name) not in ("id", "record id")


def names_an_id(name: str) -> bool:
    return is_id_name(name) or is_called(VISIT, name)


def unfit_as_tests(columns: Iterable[str]) -> tuple[str, ...]:
    """Those that may give the outcome away, or identify someone."""
    return tuple(name for name in columns if mentions(AFTERWARDS, name) or mentions(PERSONAL, name))
