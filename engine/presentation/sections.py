"""The results in sections, which are the window's tabs and the report's chapters."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from engine.model.analysis import Analysis
from engine.presentation import comparison, counts, methods, protocols, summary
from engine.presentation.blocks import Block, Section
from engine.presentation.layer_views import layer_chapter
from engine.presentation.others import other_patients_blocks
from engine.presentation.stages import recommended_stages, without_small_counts
from engine.presentation.what_if import what_if_blocks
from engine.presentation.words import footing


@dataclass(frozen=True)
class Tab:
    key: str
    title: str
    build: Callable[[], Section]


def answer_blocks(analysis: Analysis) -> tuple[Block, ...]:
    picture = protocols.picture(analysis, analysis.protocol)
    return (*summary.alarms(analysis), picture, summary.key_figures(analysis), summary.caveats(analysis))


def protocol_blocks(analysis: Analysis) -> tuple[Block, ...]:
    return (
        *protocols.other_forms(analysis, analysis.protocol),
        *map(without_small_counts, recommended_stages(analysis)),
    )


def safety_blocks(analysis: Analysis) -> tuple[Block, ...]:
    return (
        *comparison.floors_grid(analysis),
        comparison.shares_grid(analysis.recommended.metrics, f"Accuracy of the recommendation, {footing(analysis)}"),
        counts.counts_grid(analysis),
        *comparison.year_grid(analysis),
        *methods.practice_blocks(analysis),
    )


def comparison_blocks(analysis: Analysis) -> tuple[Block, ...]:
    tables = comparison.costs_grid(analysis), comparison.costs_chart(analysis), comparison.accuracy_grid(analysis)
    return (*tables, *comparison.threshold_chart(analysis))


def methods_blocks(analysis: Analysis, on_paper: bool = False) -> tuple[Block, ...]:
    return (
        *methods.method_texts(analysis),
        methods.flow_grid(analysis),
        *methods.notices_list(analysis, on_paper),
        methods.inputs_grid(analysis),
        *methods.prices_grid(analysis),
    )


Builder = Callable[[Analysis], tuple[Block, ...]]

CHAPTERS: dict[str, tuple[str, Builder]] = {
    "answer": ("Answer", answer_blocks),
    "protocol": ("Protocol", protocol_blocks),
    "safety": ("Safety", safety_blocks),
    "comparison": ("Comparison", comparison_blocks),
    "layers": ("Layer method", layer_chapter),
    "what_if": ("What if", what_if_blocks),
    "others": ("Other patients", other_patients_blocks),
    "methods": ("Methods", methods_blocks),
}


def section(analysis: Analysis, key: str) -> Section:
    title, build = CHAPTERS[key]
    return Section(title, build(analysis))


def tabs(analysis: Analysis) -> tuple[Tab, ...]:
    """“Other patients” is there only once some were asked for. “Layers” takes in the recommendation's stages."""
    keys = (key for key in CHAPTERS if key != "others" or other_patients_blocks(analysis))
    found = {key: Tab(key, CHAPTERS[key][0], partial(section, analysis, key)) for key in keys}
    forms = partial(protocols.other_forms, analysis, analysis.protocol)
    found["protocol"] = replace(found["protocol"], build=lambda: Section("Protocol", forms()))
    found["layers"] = replace(found["layers"], title="Layers")
    return tuple(found.values())
