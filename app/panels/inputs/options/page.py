"""The list of sections, and the one that is open."""

from PySide6.QtWidgets import QListWidget, QStackedWidget, QWidget

from app.panels.common.layout import column, row, scrolling
from app.panels.inputs.options import others, rules, simple
from app.panels.inputs.options.practice import Practice
from app.state.document import Document
from app.state.survey import Surveyor
from engine.model.study import Study
from engine.model.tariff import Rules


def in_use(study: Study) -> dict[str, bool]:
    """Each section's name, and whether it changes the analysis from the usual one."""
    usual, review = Study(), study.review
    return {
        "Safety floors": bool(study.floors),
        "Current practice": bool(review.practice_form or review.practice_column or review.patients_per_year),
        "Clinical rules": study.rules != Rules(),
        "Derived tests": bool(study.derived),
        "Other patients": bool(review.prevalence or review.subgroup or review.second or study.date_column),
        "Cost scenarios": bool(study.scenarios),
        "Method": any(getattr(study, n) != getattr(usual, n) for n in ("method", "folds", "seed", "layer_options")),
        "Report": False,
    }


class OptionsPage(QWidget):
    def __init__(self, document: Document, surveyor: Surveyor) -> None:
        super().__init__()
        self._document = document
        self.names = QListWidget()
        self.names.setAccessibleName("Sections of the options")
        self.names.setProperty("sections", True)
        self.names.setFixedWidth(self.fontMetrics().horizontalAdvance("Current practice  ✓") + 36)
        self.names.addItems(list(in_use(document.study)))
        self._stack = QStackedWidget()
        for each in (
            simple.floors(document),
            Practice(document, surveyor),
            rules.rules(document),
            rules.derived(document),
            others.others(document),
            simple.scenarios(document),
            simple.method(document),
            simple.report(document),
        ):
            self._stack.addWidget(scrolling(each))
        self.setLayout(row(column(self.names, margin=10), self._stack, spacing=0))
        self.setFocusProxy(self.names)
        self.names.currentRowChanged.connect(self._stack.setCurrentIndex)
        self._stack.currentChanged.connect(self.names.setCurrentRow)
        self.names.setCurrentRow(0)
        document.inputs_changed.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        for position, (name, used) in enumerate(in_use(self._document.study).items()):
            self.names.item(position).setText(f"{name}  ✓" if used else name)
