"""The sections that are no more than a form: method, floors, scenarios and the report."""

from PySide6.QtWidgets import QWidget

from app.forms import fields as typed
from app.forms import rows as row_forms
from app.panels.common.labels import Hint
from app.panels.common.layout import form
from app.panels.inputs.entries import Choice, Switch, TextEntry
from app.panels.inputs.options.section import narrow, section, short, topic
from app.panels.inputs.table_entry import TableEntry
from app.state.document import Document
from app.state.setting import setting_at
from engine.learners.registry import CHOICES, METHODS


def method(document: Document) -> QWidget:
    def entry(path: str, label: str, text_format: typed.FieldFormat, note: str) -> TextEntry:
        return TextEntry(setting_at(document, path, label), text_format, note=note)

    methods = [(METHODS[name].choice, name) for name in CHOICES]
    folds = "Each of this many parts of the patients is held out in turn. With 0, nothing is validated."
    seed = "It decides who falls in which fold. The same seed gives the same result."
    max_p = "The chi-square test between the two must give a p below this…"
    min_v = "…and Cramér's V, which is 1 for a perfect copy, must be at least this."
    return section(
        "Method",
        "How the protocol is learned and checked. These settings suit most studies as they are.",
        form(
            ("Recommend", narrow(Choice(setting_at(document, "method", "method"), methods))),
            ("Folds", entry("folds", "folds", typed.FOLDS, folds)),
            ("Seed", entry("seed", "seed", typed.number(0, 999_999_999, whole=True), seed)),
        ),
        topic(
            "The layer method's penalty",
            "With it, a mistake counts for more the more tests went before. The results show both choices.",
            Switch(setting_at(document, "layer_options.penalty", "penalty"), "Use the penalty"),
        ),
        topic(
            "Pruning",
            "The layer method drops a test that only repeats a better one.",
            form(
                ("p below", entry("layer_options.max_p", "pruning p", typed.number(0, 1), max_p)),
                ("V at least", entry("layer_options.min_v", "pruning V", typed.number(0, 1), min_v)),
            ),
        ),
        None,
    )


def floors(document: Document) -> QWidget:
    def floor(name: str, label: str, text_format: typed.FieldFormat, unit: str, note: str) -> tuple[str, QWidget]:
        setting = setting_at(document, f"floors.{name}", label.lower().replace("npv", "NPV"))
        return label, TextEntry(setting, text_format, unit=unit, empty="no limit", note=note)

    least, most, money = typed.percentage(high_only=True), typed.percentage(), typed.number(optional=True)
    return section(
        "Safety floors",
        "Limits that the protocol must keep, whatever it costs. Triwise looks for the cheapest protocol that keeps "
        "them with a margin, and says so if none does.",
        form(
            floor("min_sensitivity", "Least sensitivity", least, "%", "Positive patients who are not ruled out."),
            floor("min_specificity", "Least specificity", least, "%", "Negative patients who are not ruled in."),
            floor("min_npv", "Least NPV", least, "%", "Patients ruled out who are truly negative."),
            floor("max_referred", "Most referred", most, "%", "Patients on whom the protocol ends undecided."),
            floor("max_test_cost", "Most spent on tests", money, "per patient", "The mean price of the tests ordered."),
        ),
        None,
    )


def scenarios(document: Document) -> QWidget:
    headers = ("Name", "Missed\ncase", "False\nalarm", "Referral,\npositive", "Referral,\nnegative")
    grid = TableEntry(
        setting_at(document, "scenarios", "cost scenarios"),
        (*headers, "Correct\nrule-in", "Correct\nrule-out"),
        row_forms.scenario_rows,
        lambda rows: row_forms.read_scenarios(rows, document.study),
        numeric=range(1, 7),
    )
    grid.view.horizontalHeader().setSectionResizeMode(0, grid.view.horizontalHeader().ResizeMode.Interactive)
    grid.view.setColumnWidth(0, 170)
    return section(
        "Cost scenarios",
        "Other views of what mistakes cost, such as a cautious and a thrifty one. Each is learned afresh and shown "
        "beside your own costs.",
        short(grid),
        Hint(
            "Only the name and the two mistakes are needed. If your own costs allow referral, an empty referral cost "
            "is a quarter of its mistake."
        ),
        None,
    )


def report(document: Document) -> QWidget:
    def text(name: str, label: str, width: int = 0, note: str = "") -> TextEntry:
        return TextEntry(setting_at(document, f"review.style.{name}", label), typed.TEXT, width=width, note=note)

    paper = Choice(setting_at(document, "review.style.paper", "paper size"), (("A4", "A4"), ("Letter", "Letter")))
    return section(
        "Report",
        "What the committee pack says about itself. These take effect without a new run.",
        form(
            ("Title", text("title", "report title")),
            ("Author", text("author", "author")),
            ("Currency", text("currency", "currency", 110, "Such as €, £ or CHF. Nothing is converted.")),
            ("Paper", narrow(paper, 110)),
            ("Note on the data", text("data_note", "note on the data", 0, "Where the data and prices come from.")),
        ),
        None,
    )
