"""Clinical rules on the order of tests, and tests that are worked out from others."""

from PySide6.QtWidgets import QWidget

from app.forms import rows as row_forms
from app.panels.common.labels import Hint
from app.panels.common.layout import column, row
from app.panels.inputs.entries import CheckList, Choices
from app.panels.inputs.options.section import section, short, topic
from app.panels.inputs.table_entry import TableEntry
from app.state.document import Document
from app.state.setting import setting_at


def choice_of_tests(document: Document) -> Choices:
    return [(name, name) for name in document.inputs.tests]


def rules(document: Document) -> QWidget:
    def tests() -> tuple[str, ...]:
        return document.inputs.tests

    known = CheckList(setting_at(document, "rules.known", "tests already known"), lambda: choice_of_tests(document), 9)
    first = CheckList(setting_at(document, "rules.first", "tests required first"), lambda: choice_of_tests(document), 9)
    order = TableEntry(
        setting_at(document, "rules.after", "order of tests"),
        ("This test…", "…only after this one"),
        list,
        lambda rows: row_forms.read_order(rows, tests()),
        {0: tests, 1: tests},
    )
    return section(
        "Clinical rules",
        "What the protocol must respect when it orders tests.",
        row(
            column(topic("Already known", "On file for every patient, and so free.", known), None),
            column(topic("Required first", "Ordered for everyone before any other test.", first), None),
            spacing=16,
        ),
        topic("Allowed only after another", "Click an empty cell to choose a test.", short(order, 150)),
        None,
    )


def derived(document: Document) -> QWidget:
    grid = TableEntry(
        setting_at(document, "derived", "derived tests"),
        ("Name", "Formula"),
        row_forms.derived_rows,
        lambda rows: row_forms.read_derived(rows, document.table),
    )
    grid.view.horizontalHeader().setSectionResizeMode(0, grid.view.horizontalHeader().ResizeMode.Interactive)
    grid.view.setColumnWidth(0, 190)
    return section(
        "Derived tests",
        "A score or a change that is worked out from other columns. It costs whichever of them are not yet paid for.",
        short(grid),
        Hint(
            "For example: age * AST / (platelets * sqrt(ALT)), or [troponin 3h] - [troponin 0h]. "
            "A name with spaces or signs goes in square brackets. The functions are sqrt, log, exp, abs, min and max."
        ),
        None,
    )
