"""What the protocol must respect when it orders tests, and tests that are worked out from others."""

from PySide6.QtWidgets import QWidget

from app.forms import rows as row_forms
from app.panels.common.layout import column, row
from app.panels.inputs.conditions import uses
from app.panels.inputs.entries import CheckList, Choices
from app.panels.inputs.options.section import plain_form, section, short, topic
from app.panels.inputs.table_entry import TableEntry
from app.state.document import Document, setting_at


def choice_of_tests(document: Document) -> Choices:
    return [(name, name) for name in document.inputs.tests]


def tests(document: Document) -> QWidget:
    def names() -> tuple[str, ...]:
        return document.inputs.tests

    known = CheckList(setting_at(document, "rules.known", "tests already known"), lambda: choice_of_tests(document))
    first = CheckList(setting_at(document, "rules.first", "tests required first"), lambda: choice_of_tests(document))
    order = TableEntry(
        setting_at(document, "rules.after", "order of tests"),
        ("This test…", "…only in a later round than this one"),
        list,
        lambda rows: row_forms.read_order(rows, names()),
        {0: names, 1: names},
    )
    return section(
        "Tests",
        "Which tests may the protocol order, and when?",
        row(
            column(topic("Already known", "On file for every patient, and so free.", known), None),
            column(topic("Required first", "Ordered for everyone in the first round.", first), None),
            spacing=16,
        ),
        topic("Allowed only after another", "Click an empty cell to choose a test.", short(order, 116)),
        plain_form(document, "tests"),
        topic(
            "Derived tests",
            "A score or a change that is worked out from other columns, with + - * / ^, sqrt, log, exp, abs, min, max "
            "and if. It costs whichever of them are not yet paid for.",
            uses.derived_tests(document),
        ),
        None,
    )
