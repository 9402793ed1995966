"""A read-only view of some of the file's rows."""

from typing import Any

from app.panels.common.labels import tone_colour
from app.panels.common.tables import Index, Role, TableView, TextModel
from app.state.data_summary import Preview

WIDEST_COLUMN = 220
MEASURED_COLUMNS = 80


class _MarkedModel(TextModel):
    preview = Preview()

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        if role == Role.BackgroundRole and index.column() == self.preview.marked_column:
            return tone_colour("warning", 0.22)
        if role == Role.BackgroundRole and index.row() == self.preview.marked_row:
            return tone_colour("info", 0.22)
        return super().data(index, role)


class PreviewView(TableView):
    def __init__(self, name: str) -> None:
        super().__init__()
        self._model = _MarkedModel(self)
        self.setModel(self._model)
        self.setProperty("roomy", True)
        self.setAccessibleName(name)
        self.verticalHeader().show()
        self.horizontalHeader().setResizeContentsPrecision(20)

    def show_rows(self, preview: Preview) -> None:
        self._model.preview = preview
        self._model.set_rows(preview.headers, preview.rows, preview.numeric, row_labels=preview.numbers)
        for position in range(min(len(preview.headers), MEASURED_COLUMNS)):
            wanted = max(self.sizeHintForColumn(position), self.horizontalHeader().sectionSizeHint(position))
            self.setColumnWidth(position, min(wanted + 8, WIDEST_COLUMN))
        if preview.marked_column is not None:
            self.updateGeometries()
            self.scrollTo(self._model.index(0, preview.marked_column), self.ScrollHint.PositionAtCenter)
