"""A table with its study and results."""

from dataclasses import dataclass

from engine.model.analysis import Analysis
from engine.model.messages import InputError
from engine.model.study import Study
from engine.model.table import Source, Table


@dataclass(frozen=True, eq=False)
class Project:
    """It holds patient data. The source is kept so that the table can be read again with other choices."""

    source: Source
    table: Table
    study: Study
    analysis: Analysis | None = None


class ChangedElsewhere(InputError):
    """Saving a project would overwrite what somebody else has saved."""
