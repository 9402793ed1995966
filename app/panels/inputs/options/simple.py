"""The sections that are no more than a form: the method and the report."""

from functools import partial

from PySide6.QtWidgets import QWidget

from app.forms import fields as typed
from app.panels.common.layout import form
from app.panels.inputs.entries import TextEntry
from app.panels.inputs.options.section import narrow, plain_form, section, topic
from app.state.document import Document, Setting
from app.state.edits import with_action
from engine.model.costs import Verdict


def method(document: Document) -> QWidget:
    return section(
        "Method",
        "How the protocol is learned and checked. These settings suit most studies as they are.",
        plain_form(document, "method"),
        topic("The layer method", "The results show it with and without its penalty.", plain_form(document, "layers")),
        None,
    )


def report(document: Document) -> QWidget:
    def action(verdict: Verdict, example: str) -> tuple[str, QWidget]:
        put = partial(with_action, verdict=verdict)
        setting = Setting(document, f"action for {verdict}", lambda study: study.review.actions.get(verdict), put)
        return verdict.capitalize(), narrow(TextEntry(setting, typed.TEXT, empty=f"such as {example}", width=0), 420)

    return section(
        "Report",
        "What the committee pack says about itself. These take effect without a new run.",
        plain_form(document, "report"),
        topic(
            "What the ward does",
            "The action for each verdict, as the bedside card prints it.",
            form(action("rule out", "discharge"), action("refer", "observe and repeat"), action("rule in", "admit")),
        ),
        None,
    )
