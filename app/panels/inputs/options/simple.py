"""The sections that are no more than a form: the method and the report."""

from functools import partial

from PySide6.QtWidgets import QWidget

from app.forms import fields as typed
from app.panels.common.layout import form
from app.panels.inputs.entries import Choice, Switch, TextEntry
from app.panels.inputs.options.section import narrow, section, topic
from app.state.document import Document
from app.state.knowledge import with_action
from app.state.setting import Setting, setting_at
from engine.learners.registry import CHOICES, METHODS
from engine.model.costs import Verdict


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


def report(document: Document) -> QWidget:
    def text(name: str, label: str, width: int = 0, note: str = "") -> TextEntry:
        return TextEntry(setting_at(document, f"review.style.{name}", label), typed.TEXT, width=width, note=note)

    def action(verdict: Verdict, example: str) -> tuple[str, QWidget]:
        put = partial(with_action, verdict=verdict)
        setting = Setting(document, f"action for {verdict}", lambda study: study.review.actions.get(verdict), put)
        return verdict.capitalize(), narrow(TextEntry(setting, typed.TEXT, empty=f"such as {example}", width=0), 420)

    appendix = setting_at(document, "review.style.full_appendix", "full appendix")
    paper = Choice(setting_at(document, "review.style.paper", "paper size"), (("A4", "A4"), ("Letter", "Letter")))
    return section(
        "Report",
        "What the committee pack says about itself. These take effect without a new run.",
        form(
            ("Title", text("title", "report title")),
            ("Author", text("author", "author")),
            ("Setting", text("setting", "setting", 0, "Where and when the patients were seen.")),
            ("Currency", text("currency", "currency", 110, "Such as €, £ or CHF. Nothing is converted.")),
            ("Paper", narrow(paper, 110)),
            ("Note on the data", text("data_note", "note on the data", 0, "Where the data and prices come from.")),
            ("Appendix", Switch(appendix, "Detail the other methods too")),
        ),
        topic(
            "What the ward does",
            "The action for each verdict, as the bedside card prints it.",
            form(action("rule out", "discharge"), action("refer", "observe and repeat"), action("rule in", "admit")),
        ),
        None,
    )
