"""The short menu of protocols that cost about the same."""

from dataclasses import dataclass

from engine.learners.registry import METHODS, VARIANTS
from engine.model.analysis import Analysis, Result
from engine.presentation import words
from engine.presentation.blocks import Block, Chart, Grid, Heading, Series, Text, Tone
from engine.presentation.times import time_cell, time_heading
from engine.presentation.words import Money, label, listed, value_of
from engine.validation.floors import keeps_floors

MENU = "menu"  # the name of the selection that its table and its plot share
TONES: tuple[Tone, ...] = ("main", "second", "third", "muted", "next")


@dataclass(frozen=True, eq=False)
class Offer:
    title: str
    picks: tuple[str, ...]  # the methods that gave these rules; its figures are those of the first
    result: Result


def offers(analysis: Analysis) -> list[Offer]:
    """The study's own comes first. Without validation, the others are not learned."""
    alike: dict[str, list[Result]] = {}
    for name in dict.fromkeys((analysis.study.method, "best", *VARIANTS)):
        if (result := analysis.results.get(name)) and result.protocol and result.held_out:
            alike.setdefault(result.protocol.identifier, []).append(result)
    found = []
    for results in alike.values():
        names = tuple(result.name for result in results)
        merits = listed(["cheapest" if name == "best" else METHODS[name].title.lower() for name in names])
        breaks = "" if keeps_floors(analysis.study.floors, results[0].metrics) else " (breaks a floor)"
        found.append(Offer(merits.capitalize() + breaks, names, results[0]))
    return found


def menu_blocks(analysis: Analysis) -> tuple[Block, ...]:
    if not (found := offers(analysis)):
        return (Text("The menu needs held-out figures. It is here once a run with validation has finished."),)
    if len(found) == 1:
        alone = "None was found that is simpler, safer or quicker than this one."
        return Text(alone), _grid(analysis, found)
    return _grid(analysis, found), _chart(analysis, found)


def _grid(analysis: Analysis, found: list[Offer]) -> Grid:
    money = Money.of(analysis)
    rows = []
    for offer in found:
        f, protocol = offer.result.metrics, offer.result.protocol
        assert protocol is not None
        cost, missed = words.with_interval(f.cost, money), words.amount(f.among(1000).missed)
        time = time_cell(analysis, f)
        rows.append((offer.title, str(len(protocol.steps)), cost, missed, value_of(f.referred), *time))
    headings = (
        label("Protocol"),
        Heading("Steps", "The lines of a card, or the questions of a tree."),
        words.COST,
        Heading("Missed per 1,000", words.MISSED.explanation),
        words.REFERRED,
        *time_heading(analysis),
    )
    note = "Each earned its name on the training patients, so it need not lead here. "
    note += "Picking one by these figures flatters it a little."
    marked = next((row for row, own in enumerate(found) if analysis.recommended.name in own.picks), None)
    return Grid("Near-equal protocols, held out", headings, tuple(rows), note * (len(found) > 1), marked, MENU)


def _chart(analysis: Analysis, found: list[Offer]) -> Chart:
    money, figures = Money.of(analysis), [offer.result.metrics for offer in found]
    missed, costs = tuple(f.among(1000).missed for f in figures), tuple(f.cost.value for f in figures)
    hints = tuple(
        f"{offer.title}: {words.with_interval(f.cost, money)}, {words.amount(x)} missed per 1,000"
        for offer, f, x in zip(found, figures, missed, strict=True)
    )
    low, high = tuple(f.cost.low for f in figures), tuple(f.cost.high for f in figures)
    series = (
        Series("", missed, costs, "points", "muted", low, high, hints),
        *(
            Series(offer.title, (x,), (y,), "points", tone, hints=(hint,))
            for offer, x, y, tone, hint in zip(found, missed, costs, TONES, hints, strict=False)
        ),
    )
    title = "Cost, with its 95% interval, against missed cases, held out"
    return Chart(title, "Missed cases per 1,000 patients", money.axis("Cost per patient"), series, selects=MENU)
