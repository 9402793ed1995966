from tests.app.results.conftest import document

__all__ = ["document"]
