"""What the protocol must never do, whatever that costs: floors, red flags, and deciding without a result."""

from PySide6.QtWidgets import QWidget

from app.forms import fields as typed
from app.panels.common.layout import form
from app.panels.inputs.conditions import uses
from app.panels.inputs.entries import Choice, TextEntry
from app.panels.inputs.options.section import narrow, section, topic
from app.state.document import Document
from app.state.setting import setting_at

NO_RESULT = (
    ("Repeat or refer, if referral is allowed", None),
    ("Always repeat or refer", "refer"),
    ("Go on without it", "neutral"),
)


def safety(document: Document) -> QWidget:
    def floor(name: str, label: str, text_format: typed.FieldFormat, unit: str) -> tuple[str, QWidget]:
        setting = setting_at(document, f"floors.{name}", label.lower().replace("npv", "NPV"))
        return label, TextEntry(setting, text_format, unit=unit, empty="no limit")

    least, most, money = typed.percentage(high_only=True), typed.percentage(), typed.number(optional=True)
    return section(
        "Safety",
        "What must the protocol keep to, whatever it costs?",
        topic(
            "Floors",
            "Triwise looks for the cheapest protocol that keeps them with a margin, and says so if none does.",
            form(
                floor("min_sensitivity", "Least sensitivity", least, "% of positive patients are not ruled out"),
                floor("min_specificity", "Least specificity", least, "% of negative patients are not ruled in"),
                floor("min_npv", "Least NPV", least, "% of those ruled out are truly negative"),
                floor("max_referred", "Most referred", most, "% of patients end undecided"),
                floor("max_test_cost", "Most spent on tests", money, "per patient, on average"),
            ),
        ),
        topic(
            "Red flags",
            "Findings that overrule the rest of the protocol. Every patient has the tests that they read, and pays.",
            uses.red_flags(document),
        ),
        topic(
            "When a result cannot be had",
            "Such as a spoilt sample. Going on without it cannot end the protocol while tests remain.",
            narrow(Choice(setting_at(document, "no_result", "rule for no result"), NO_RESULT)),
        ),
        None,
    )
