"""What the protocol must never do, whatever that costs: floors, red flags, and deciding without a result."""

from PySide6.QtWidgets import QWidget

from app.panels.inputs.conditions import uses
from app.panels.inputs.options.section import plain_form, section, topic
from app.state.document import Document


def safety(document: Document) -> QWidget:
    return section(
        "Safety",
        "What must the protocol keep to, whatever it costs?",
        topic(
            "Floors",
            "Triwise looks for the cheapest protocol that keeps them with a margin, and says so if none does.",
            plain_form(document, "floors"),
        ),
        topic(
            "Red flags",
            "Findings that overrule the rest of the protocol. Every patient has the tests that they read, and pays.",
            uses.red_flags(document),
        ),
        plain_form(document, "safety"),
        None,
    )
