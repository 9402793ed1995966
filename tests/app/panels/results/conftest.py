import pytest

from app.panels.results.pane import ResultsPane
from app.state.document import Document


@pytest.fixture
def document(qtbot):
    document, crashes = Document(), []
    document.worker.crashed.connect(crashes.append)
    yield document
    document.worker.stop()
    assert not crashes


@pytest.fixture
def pane_of(qtbot, document):
    panes = []  # qtbot keeps only weak references

    def show(inputs, analysis):
        document.open(inputs, analysis)
        pane = ResultsPane(document)
        qtbot.addWidget(pane)
        panes.append(pane)
        pane.resize(960, 620)
        with qtbot.waitExposed(pane):
            pane.show()
        return pane

    return show
