"""The two studies that ship with the program, ready to run."""

from dataclasses import dataclass

from app.state import tasks
from app.state.history import Inputs
from engine.model.costs import Costs
from engine.model.messages import Progress
from engine.model.study import ReportStyle, Review, Study
from resources import FOLDER

EXAMPLES_FOLDER = FOLDER / "examples"


@dataclass(frozen=True)
class Example:
    name: str  # of its files
    title: str
    summary: str
    positive: str
    costs: Costs
    currency: str
    note: str

    def read(self, progress: Progress) -> Inputs:
        from engine.cohort.prices import read_prices
        from engine.reading.source import load_source

        study = Study(
            outcome="diagnosis",
            positive=(self.positive,),
            costs=self.costs,
            prices=tuple(read_prices(load_source(EXAMPLES_FOLDER / f"{self.name}.prices.csv"))),
            review=Review(style=ReportStyle(title=self.title, currency=self.currency, data_note=self.note)),
        )
        return tasks.read(load_source(EXAMPLES_FOLDER / f"{self.name}.csv"), study, progress)


EXAMPLES = (
    Example(
        "heart",
        "Coronary artery disease",
        "303 Cleveland patients and 13 tests, at their real fees",
        "disease",
        Costs(false_positive=1000, false_negative=2000, defer_positive=500, defer_negative=250),
        "C$",
        "Cleveland heart disease data by Janosi, Steinbrunn, Pfisterer and Detrano (UCI, CC BY 4.0). Prices are "
        "Turney's 1995 Ontario fees in Canadian dollars; the costs of mistakes are illustrations.",
    ),
    Example(
        "biopsy",
        "Breast biopsies",
        "699 Wisconsin biopsies and 9 findings, at made-up prices",
        "malignant",
        Costs(false_positive=400, false_negative=1000, defer_positive=250, defer_negative=100),
        "",
        "Wisconsin breast cancer data by William Wolberg (UCI, CC BY 4.0). The prices are made up, and the costs of "
        "mistakes are illustrations.",
    ),
)
