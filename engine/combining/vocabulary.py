"""What the names of an export's columns suggest, and what the standard values of HL7, FHIR and OMOP in them mean."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import TypeVar

from engine.reading.values.cells import NOT_DETECTED, folded, is_date
from engine.reading.values.ids import is_id_name, is_patient_id_name, name_words

Meaning = TypeVar("Meaning")

_OF = r"(?:(?:lab|laboratory|result|obs|observation|order|test|source|short|long) ?)?"
_KEY = r"(?: ?(?:id|code|cd|key|no|num|nr|number))?"
_ANALYTE = (
    r"(?:test|analyte?|analyt|assay|item|component|param(?:eter|ètre|etro)?|observation|measurement|variable|loinc"
    r"|investigation|exam(?:en|e|ination)?|concept|event|analyse|analysis|untersuchung|prueba|esame|bepaling|lab)"
)
_SAMPLE = r"(?:specimen|sample|spec|accession|proben?|échantillon|prélèvement|muestra|campione|amostra|monster)"

TEST = re.compile(
    rf"{_OF}{_ANALYTE}(?: concept)?{_KEY}(?: ?(?:name|type))?|code|lbtestcd|lbtest|paramcd|.*(?:項目|项目).*"
)
LABEL = re.compile(rf"{_OF}(?:{_ANALYTE} ?)?(?:name|label|description|desc|title|display|bezeichnung|libellé)")
VALUE = re.compile(
    rf"(?:(?:numeric|num|ord|text) ?)?{_OF}(?:value|val|results?|reading|(?:mess)?wert|ergebnis"
    r"|r[eé]sultat|valeur|valor|resultado|risultato|uitslag|waarde)"
    r"(?: ?(?:num|numeric|as number|as string|string|text|value|source value))?"
    r"|lborres|lbstresn|aval|.*(?:結果|结果)値?"
)
UNIT = re.compile(
    r"(?:.* )?(?:units?|uom|(?:mass|maß)?einheit|unit[éà]s?|unidade?(?:es)?|eenheid|enhe[dt]|jednostka)(?: .*)?"
    r"|valueuom|lborresu|単位|单位|단위"
)
VISIT = re.compile(
    rf"(?:pat )?(?:visit|encounter|enc|admission|hadm|stay|episode|attendance|spell|case|fall|csn|séjour|aufenthalt)"
    rf"(?: occurrence| csn)?{_KEY}(?:nummer)?"
)
STATUS = re.compile(
    r"(?:(?:lab|test|result|rslt|res|obs|observation|obx|order|report|befund|ergebnis|resultaat|value) ?){0,2}"
    r"(?:status|stat|state|statut|[eé]tat|estado|stato|situação)(?: (?:code|cd|flag|c|name))?"
    r"(?: (?:du|del?|do) (?:r[eé]sultat|resultado|risultato))?|obx ?11|lbstat|.*(?:状态|状態|상태)"
)
SPECIMEN = re.compile(
    rf"{_SAMPLE}(?: ?(?:type|typ|art|source|kind|material|name|desc|description))?|(?:body )?fluid|matrix|lbspec"
    rf"|(?:untersuchungs)?materi(?:al|aal|ale|au)|(?:type|nature|tipo) (?:d[eui] )?{_SAMPLE}"
    r"|.*(?:材料|検体|标本|검체)\D*"
)
SAMPLE_ID = re.compile(rf"{_SAMPLE} ?(?:id|no|nr|num|number|nummer)|accession|auftrags? ?(?:nr|nummer)")
COMPARATOR = re.compile(r"operat|[ck]ompar|prefix|\bsign\b|vorzeichen|modifier|qualifier|relation")
SYSTEM = re.compile(r"version|system|vocabular|revision|katalog|catalog|code ?(?:type|set)|icd ?type|coding")
CERTAINTY = re.compile(r"verif|certain|certitud|certez|sicherheit|zekerheid|status|statut|estado|qualifier")
LIMIT = re.compile(r"\bref|range|\blow|\bhigh|upper|limit|norm")
OF_A_RESULT = re.compile(
    r"(?:(?:ref|reference|normal) )?(?:range|(?:range )?(?:low|lower|high|upper)(?: limit)?)|priority"
    r"|(?:abnormal )?flag|comments?"
)
# Says where, by whom or how urgently a result was made, or is worked out from it: nothing about what was measured.
CIRCUMSTANCE = re.compile(
    r"\bref|range|\blow|\bhigh|upper|limit|\bnorm|abnormal|^(?:result |lab )?flag$|interpret|bewertung|priorit|urgen"
    r"|comment|\bnotes?\b|remark|kommentar|bemerkung|\bward|station|location|depart|\bbed\b|\broom|service|clinic"
    r"|provider|doctor|physician|arzt|médecin|einsender|\buser|\bby\b|operator|technician|\bseq|\bline\b|\brepeat"
    r"|\bdraw\b|time ?point|\bday\b|\bage\b|price|cost"
)
# Says what part a diagnosis played, or who had it: nothing about whether it was so.
PART_OF_A_VISIT = re.compile(
    r"princip|prim|secon|secun|\bmain\b|haupt|neben|\b[hn]d\b|rank|rang\b|\bpos(?:ition)?\b|order|\bn(?:o|r|um)\b"
    r"|additional|associ|comorb|complic|other|admi[st]|aufnahme|disch|entlass|\bpoa\b|onset|chronic|acute|\bside"
    r"|seite|lateral|lokalis|\bleft|\bright|sex|gender|geschlecht|\b(?:fe)?male|\bsite|hospital|facilit|special"
    r"|patient|emergenc|coder|year|source|billing|problem list|主|副"
)
NOT_A_PERSON = re.compile(r"specimen|sample|accession|order|provider|doctor|event|result|row|probe|auftrag")
ORDERED = re.compile(r"order|request|anforder")
REPORTED = re.compile(r"store|report|result|verif|issued|authori|release|valid|befund")
COLLECTED = re.compile(r"chart|collect|draw|sampl|specimen|taken|abnahme|entnahme|effective|pr[eé]l[eè]v|採取|采样")
START = re.compile(r"admit|admission|arriv|start|in ?time|aufnahme|present|triage|begin|entrée|ingres|opname|入院")
END = re.compile(r"disch|\bend\b|\bstop\b|^out ?time|depart(?!m)|\bleft\b|entlass|sortie|\balta\b|ontslag|退院|出院")
NOT_OF_A_RESULT = re.compile(r"birth|\bdob\b|geburt|naissance|disch|death|entlass")
CLOCK = re.compile(r"time|\btm\b|clock|zeit|heure|\bh?ora\b|tijd|時刻|时间")
OFFSET = re.compile(r"offset|since|\bfrom\b|after|elapsed|\bseit|\bnach\b|depuis|desde|^time\b")
STEPS = {
    "minutes": re.compile(r"\bmin(?:s|ut\w*)?\b"),
    "hours": re.compile(r"\b(?:h|hrs?|hours?|stunden?|heures?|horas?)\b"),
    "days": re.compile(r"\b(?:days?|tage?|jours?|d[ií]as?)\b"),
}
OUTCOME = re.compile(r"^(?:final )?(?:outcome|diagnosis|diagnose|dx)$")
DESCRIPTION = re.compile(r"(?:.* )?(?:description|desc|title|text|label|bezeichnung|libellé)|(?:diagnosis|dx) name")
DIAGNOSIS_CODES = tuple(
    map(re.compile, (r"(?:icd|snomed|cim|cie)(?!.*title)", r"code", r"condition concept", r"diag|dx"))
)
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
    """Whether a column's whole name, as words, fits the pattern."""
    return bool(pattern.fullmatch(name_words(name)))


def mentions(pattern: re.Pattern[str], name: str) -> bool:
    """Whether any part of a column's name, as words, fits the pattern."""
    return bool(pattern.search(name_words(name)))


def names_patients(name: str) -> bool:
    """Whether the column is named like a patient's id. A bare "id" may as well number the rows."""
    return is_patient_id_name(name) and name_words(name) not in ("id", "record id")


def names_an_id(name: str) -> bool:
    return is_id_name(name) or is_called(VISIT, name)


def unfit_as_tests(columns: Iterable[str]) -> tuple[str, ...]:
    """The columns that may give the outcome away, or identify someone."""
    return tuple(name for name in columns if mentions(AFTERWARDS, name) or mentions(PERSONAL, name))


class Status(IntEnum):
    """Of a result. Among those of one sample, a higher one replaces a lower."""

    RETRACTED = 0  # says that a result which was sent before is wrong
    VOID = 1
    PRELIMINARY = 2
    FINAL = 3
    CORRECTED = 4


class Certainty(IntEnum):
    """Of a diagnosis."""

    EXCLUDED = 0  # or past, or entered in error
    SUSPECTED = 1
    CONFIRMED = 2


class Word(IntEnum):
    """What a word in place of a number says."""

    NO_RESULT = 0
    BELOW = 1
    TRACE = 2
    ABOVE = 3


def _patterns(table: Mapping[Meaning, str]) -> dict[Meaning, re.Pattern[str]]:
    return {meaning: re.compile(pattern) for meaning, pattern in table.items()}


_CANCELLED = r"cancel\w*|storn\w*|annul\w*|anulad\w|geannuleerd|void\w*|invalid\w*|ungultig|取消|作废"
_CANCELLED += r"|anulowan\w|makulera\w|peruttu|iptal|отмен\w+"
_IN_ERROR = r"(?:entered )?in error|erron\w*|error|withdrawn|retracted|zuruckgezogen|fehleingabe"
_STATUSES = _patterns(
    {
        Status.RETRACTED: r"[wd]|wrong(?: .*)?|disregard.*|delete\w*|geloscht|supprime\w?|eliminado|削除",
        Status.VOID: rf"[xio]|{_CANCELLED}|{_IN_ERROR}|reject\w*|rejete\w?|rechazado|verworfen|not (?:done|performed)"
        r"|discontinued|aborted|cannot be obtained",
        Status.PRELIMINARY: r"[prs]|pr[e]?lim\w*(?: result)?|partial|registered|pending|in (?:process|progress)|interim"
        r"|un(?:verified|validated)|provis\w*|vorlaufig|vorbefund|voorlopig",
        Status.FINAL: r"[fuv]|final\w*(?: result)?|complete\w*|(?:auth )?verified|valid\w*|authori[sz]ed"
        r"|released|resulted|reported|unknown|ok|done|endgultig|endbefund|freigegeben|definiti\w*|确认|確定",
        Status.CORRECTED: r"[cam]|(?:correct(?:ed|ion)|amended|appended|modified|revised|edited|changed)(?: result.*)?"
        r"|korr\w*|geandert|corrig\w*|corregido|corretto|rectifi\w*|gecorrigeerd|修正|訂正|更正",
    }
)
_CERTAINTIES = _patterns(
    {
        Certainty.EXCLUDED: rf"[az]|refuted|(?:is )?ruled out|exclu\w*|ausgeschlossen|ausschluss|descartad\w|esclus\w"
        rf"|uitgesloten|infirme\w?|ecarte\w?|absent|negated|(?:family |personal )?history(?: of)?|past|zustand nach|z n"
        rf"|antecedente?s?|f?hx(?: of)?|h o|no evidence(?: of)?|not (?:present|found)|disprove\w|rejected"
        rf"|s p|status post|delete\w*|{_CANCELLED}|{_IN_ERROR}|排除|除外",
        Certainty.SUSPECTED: r"v|(?:is )?suspe\w*|sospe\w*|verdacht\w*(?: auf)?|v a|provis\w*|differential|unconfirmed"
        r"|possible|probable|presum\w*|query|rule out|r o|working|preliminary(?: diagnosis)?|32899"
        r"|疑い?(?:フラグ)?|疑似",
        Certainty.CONFIRMED: r"g|confirm\w*(?: diagnosis)?|confermat\w|gesichert\w*|bevestigd|definit\w*|certain"
        r"|present|final(?: diagnosis)?|verified|active|resolved|確定|确诊|0|32(?:89[0-8]|90\d)",  # OMOP's concepts
    }
)
_WORDS = _patterns(
    {
        Word.BELOW: r"neg(?:ati\w*)?|none(?: seen| detected)?|nil|absent\w?|ausente|assente|non ?react\w*|[<].*"
        r"|(?:below|under|unter|inferi\w*)\b.*|(?:\w+ ){0,3}(?:low|niedrig|unterschritten|ba[sj]o?)|lo"
        r"|nicht nachweisbar|n n|(?:non|no|not) dete[ck]t\w*"
        r"|indetect\w*|blo?q|tnd|陰性|阴性|음성|отр(?:иц\w*)?",
        Word.TRACE: r"tr|traces?|spur(?:en)?|trazas?|tracce",
        Word.ABOVE: r"[>].*|(?:above|over|uber|oberhalb|superi\w*|exceeds?)\b.*|hi|tntc|too numerous.*|pos(?:iti\w*)?"
        r"|(?:\w+ ){0,3}(?:high|hoch|uberschritten|alto|eleve)|陽性|阳性",
        Word.NO_RESULT: r"|.*\b(?:h(?:ae|a|e)?moly[szt]\w*|h?emoli[sz]\w*|clot\w*|geronnen|coagul\w*|lip(?:ae|a|e)mi\w*"
        r"|icteri\w*|insuff?ici\w*|qns|tnp|contaminat\w*|unsuitable|reject\w*|pending|folgt|to follow|en cours"
        r"|pendiente|not (?:done|performed|tested|received|available|reported)|unable|no (?:sample|specimen|result)"
        rf"|kein material|see|siehe|voir|comment\w*|hold"
        rf"|sample|specimen|lost|leak\w*|missing|repeat|{_CANCELLED}|{_IN_ERROR}|溶血)\b.*",
    }
)
_COMPARATORS = _patterns(
    {
        "<": r"<|lt?|less(?: than)?|below|kleiner(?: als)?|4171756",  # the numbers are OMOP's concepts
        "<=": r"<=|=<|le|lte|4171754",
        ">": r">|gt?|(?:greater|more)(?: than)?|above|gr(?:o|oe)sser(?: als)?|4172704",
        ">=": r">=|=>|ge|gte|4171755",
        "": r"==?|eq?|equals?|4172703|0",
    }
)
_BLOOD = re.compile(
    r"(?:(?:whole|venous|edta|heparin) )?(?:blood|bld|serum|ser|plasma|plas|ser plas|serum (?:or )?plasma"
    r"|(?:voll)?blut|sang(?:re|ue)?|suero|siero|soro|bloed|血液|血清|血漿|血浆|全血)(?: (?:specimen|sample|venous))?"
)
_STANDS = re.compile(r"(?:is |result )*(?:valid|current|latest|gultig)(?: (?:flag|yn|ind|version))?")
_DISOWNS = re.compile(
    r"wrong (?:patient|blood)|mislabel|disregard|entered in error|result (?:withdrawn|retracted)|falscher patient"
)
_OF_ANOTHER = re.compile(r"previous|prior|earlier|first|original|replac|correct|amend")
_WITHDRAWN_ON = re.compile(r"(?:deleted?|cancel\w*|void(?:ed)?|storno) ?(?:at|on|dt|dttm|date|datum|(?:date ?)?time)")
_YES = re.compile(r"1|y|yes|true|x|j|ja|oui|si")
_NO = re.compile(r"0|n|no|false|nein|non")


def _plain(text: str) -> str:
    """In lower case, without accents, and with a space for any punctuation but the signs of comparison."""
    letters = (letter for letter in unicodedata.normalize("NFD", folded(text)) if not "\u0300" <= letter <= "\u036f")
    return " ".join(re.findall(r"(?:[^\W_]|[<>=])+", unicodedata.normalize("NFC", "".join(letters)).casefold()))


def _meaning(table: Mapping[Meaning, re.Pattern[str]], text: str) -> Meaning | None:
    plain = _plain(text)
    return next((meaning for meaning, pattern in table.items() if pattern.fullmatch(plain)), None)


def _yes_or_no(text: str) -> bool | None:
    return _meaning({True: _YES, False: _NO}, text)


def _marked(table: Mapping[Meaning, re.Pattern[str]], text: str, column: str, unmarked: Meaning) -> Meaning | None:
    """A column may also be named for one meaning, such as “cancelled”, and say yes or no."""
    name = re.sub(r"^is | (?:flag|yn|ind)$", "", name_words(column))
    named = _meaning(table, name) if len(name) > 1 else None
    if named is not None and named != unmarked and (answer := _yes_or_no(text)) is not None:
        return named if answer else unmarked
    return _meaning(table, text)


def status_of(text: str, column: str = "") -> Status | None:
    """What a cell of this column says of its result, or None if it is not understood."""
    if _STANDS.fullmatch(_plain(name_words(column))) and (answer := _yes_or_no(text)) is not None:
        return Status.FINAL if answer else Status.VOID
    return _marked(_STATUSES, text, column, Status.FINAL)


def withdraws(text: str, column: str) -> bool:
    """Whether a cell withdraws its result in words, or by answering its column's name. A lone letter does not."""
    if is_called(_WITHDRAWN_ON, column):  # where 1900 or 9999 stands for never
        return is_date(text) and bool(re.search(r"2[01]\d\d", text))
    if _DISOWNS.search(plain := _plain(text)):
        return not _OF_ANOTHER.search(plain)
    status = status_of(text, column)
    return status is not None and status <= Status.VOID and (len(text) > 1 or status_of("1", column) is not None)


def certainty_of(text: str, column: str = "") -> Certainty | None:
    """What a cell of this column says of its diagnosis, or None if it is not understood."""
    if re.search("confirm|gesichert", column.lower()) and (answer := _yes_or_no(text)) is not None:
        return Certainty.CONFIRMED if answer else Certainty.SUSPECTED
    return _marked(_CERTAINTIES, text, column, Certainty.CONFIRMED)


def comparator_of(text: str) -> str | None:
    """The sign that goes before the number, which is empty for equality. None if the text is no comparator."""
    return _meaning(_COMPARATORS, text.replace("&lt;", "<").replace("&gt;", ">"))


def word_of(text: str) -> Word | None:
    """What a result in words says, or None if it is not understood. Signs such as ++ are grades, and so are not."""
    if folded(text).lower() in (*NOT_DETECTED, "(-)"):
        return Word.BELOW
    return None if set(folded(text)) & set("+-") and not _plain(text) else _meaning(_WORDS, text)


def is_blood(specimen: str) -> bool:
    """Whether the specimen is blood, serum or plasma."""
    return bool(_BLOOD.fullmatch(_plain(specimen)))


def is_lab_flag(text: str) -> bool:
    """Whether the text marks a result as high, low or normal."""
    return bool(re.fullmatch(r"|h+|l+|n|a+|high|low|hoch|niedrig|(?:ab)?normal|critical.*", _plain(text)))


def system_of(text: str) -> str:
    """ "9" or "10" for a text that names that revision of the ICD, and otherwise nothing."""
    oid = {"2.16.840.1.113883.6.103": "9", "2.16.840.1.113883.6.90": "10", "2.16.840.1.113883.6.3": "10"}
    revision = re.search(r"(?:^|icd|cim|cie|\bi)[ _-]?0?(9|10)(?!\d)", text.lower())
    return oid.get(text.removeprefix("urn:oid:")) or (revision[1] if revision else "")
