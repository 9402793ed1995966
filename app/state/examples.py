"""The studies that ship with the program, ready to run."""

from dataclasses import dataclass, replace

from app.state import tasks
from app.state.example_studies import BIOPSY, BREATHLESS, CHEST_PAIN, HEART
from app.state.history import Inputs
from engine.model.messages import Progress
from engine.model.study import Study
from resources import FOLDER

EXAMPLES_FOLDER = FOLDER / "examples"


@dataclass(frozen=True)
class Example:
    name: str  # of its files
    summary: str
    study: Study  # without its prices, and without the cost matrix that goes with a normal diagnosis

    @property
    def title(self) -> str:
        return self.study.review.style.title

    def read(self, progress: Progress) -> Inputs:
        from engine.cohort.prices import read_cost_matrix, read_prices
        from engine.reading.source import load_source

        prices = tuple(read_prices(load_source(EXAMPLES_FOLDER / f"{self.name}.prices.csv")))
        source = load_source(EXAMPLES_FOLDER / f"{self.name}.csv")
        study = replace(self.study, prices=prices)
        if study.normal:
            study = replace(
                study, cost_matrix=read_cost_matrix(load_source(EXAMPLES_FOLDER / f"{self.name}.costs.csv"))
            )
        return tasks.read(source, study, progress)


EXAMPLES = (
    Example("chest-pain", "3,000 patients, timed troponins and red flags", CHEST_PAIN),
    Example("heart", "303 Cleveland patients and 13 tests, at their real fees", HEART),
    Example("biopsy", "699 Wisconsin biopsies and 9 findings, at made-up prices", BIOPSY),
    Example("breathless", "3,000 patients and four diagnoses, with a cost matrix", BREATHLESS),
)
