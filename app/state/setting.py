"""One part of the study, as seen by the widget that edits it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QObject, Signal

from app.state.document import Document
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
    """A field by its dotted path, such as "review.style.title". Under a part that is None, it is None and stays so."""
    names = path.split(".")
    return Setting(document, label, lambda study: _get(study, names), lambda study, value: _put(study, names, value))


def _get(whole: Any, names: list[str]) -> Any:
    return whole if whole is None or not names else _get(getattr(whole, names[0]), names[1:])


def _put(whole: Any, names: list[str], value: Any) -> Any:
    if not names:
        return value
    return None if whole is None else replace(whole, **{names[0]: _put(getattr(whole, names[0]), names[1:], value)})
