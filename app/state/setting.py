"""One part of the study, as seen by the widget that edits it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Signal

from app.state.document import Document
from engine.model.options import value_at, with_value
from engine.model.study import Study


class Setting(QObject):
    """It speaks only when its value changes by another hand, so that a widget keeps what is being typed in it."""

    changed = Signal()

    def __init__(
        self, document: Document, label: str, get: Callable[[Study], Any], put: Callable[[Study, Any], Study]
    ) -> None:
        super().__init__()
        self.document, self.label, self._get, self._put = document, label, get, put
        self._seen = self.value
        document.inputs_changed.connect(self._check)
        document.opened.connect(self.announce)

    @property
    def value(self) -> Any:
        return self._get(self.document.asked)

    def set(self, value: Any) -> None:
        study = self._put(self.document.asked, value)
        self._seen = self._get(study)
        self.document.set_study(study, self.label)

    def announce(self) -> None:
        self._seen = self.value
        self.changed.emit()

    def _check(self) -> None:
        if self.value != self._seen:
            self.announce()


def setting_at(document: Document, path: str, label: str) -> Setting:
    """A field by its dotted path, such as "review.style.title"."""
    return Setting(document, label, partial(value_at, path=path), lambda study, value: with_value(study, path, value))
