from tests.app.panels.results.conftest import document

__all__ = ["document"]
