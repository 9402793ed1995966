"""A protocol as sentences, as a flowchart and as a points card."""

from engine.model.analysis import Analysis
from engine.model.protocol import Protocol, Route, Step
from engine.presentation.blocks import Block, Box, Bullets, CardRow, Flowchart, PointsCard, Text
from engine.presentation.branches import bands_text, branches, points_text, test_title, total_text
from engine.presentation.nodes import Node, NodeTree
from engine.presentation.words import Money, counted

MOST_DRAWN = 20  # steps
MOST_WRITTEN = 80
MISSING_RULE = "“Missing” covers a result that cannot be had, and a category that is not listed."
CARD_RULE = "Start from 0. After each test, add its points to the total, and stop as soon as the total gives a verdict."


def _action(route: Route) -> str:
    return f"go to step {route + 1}" if isinstance(route, int) else route


def _bands_with_points(step: Step, protocol: Protocol) -> tuple[tuple[str, str], ...]:
    measure = protocol.measure(step.test)
    return tuple((bands_text(step.bands, (band,), measure), points_text(p)) for band, p in enumerate(step.points))


def _sentence(protocol: Protocol, position: int) -> str:
    step = protocol.steps[position]
    measure = protocol.measure(step.test)
    again = step.test in protocol.tests_through(protocol.parents[position])
    verb = "Look again at" if again else "Work out" if measure.formula else "Check"
    parts = [f"{verb} {test_title(measure)}."]
    if any(step.points):
        added = (f"{points} if {band}" for band, points in _bands_with_points(step, protocol))
        parts.append(f"Add {'; '.join(added)}.")
    ways = branches(step, measure)
    if len(ways) == 1:
        return " ".join([*parts, f"Then {_action(ways[0].route)}."])
    return " ".join([*parts, *(f"If {way.condition}, {_action(way.route)}." for way in ways)])


def sentences(protocol: Protocol) -> Block:
    if not protocol.steps:
        return Text(f"Order no test, and {protocol.start} every patient.")
    written = [_sentence(protocol, position) for position in range(min(len(protocol.steps), MOST_WRITTEN))]
    if len(protocol.steps) > MOST_WRITTEN:
        written.append(f"The protocol file holds all {len(protocol.steps):,} steps; they are too many to print.")
    return Bullets("The protocol in words", tuple(written), numbered=True)


def _price_text(analysis: Analysis, protocol: Protocol, position: int) -> str:
    tariff = analysis.cohort.tariff
    if not tariff.prices:
        return ""
    price = tariff.added(protocol.steps[position].test, protocol.tests_through(protocol.parents[position]))
    return Money.of(analysis).named(price) if price else "free"


def _about(*parts: str) -> str:
    return " · ".join(filter(None, parts))


def flowchart(analysis: Analysis, protocol: Protocol, with_counts: bool = True) -> Flowchart:
    tree = NodeTree(protocol, analysis.cohort)

    def box(node: Node, condition: str) -> Box:
        patients = counted(node.patients, "patient") if with_counts else ""
        if not isinstance(node.route, int):
            positive = f"{node.positives:,} positive" if with_counts and node.patients else ""
            return Box(node.route.capitalize(), _about(patients, positive), node.route, condition)
        title = test_title(protocol.measure(protocol.steps[node.route].test))
        detail = _about(_price_text(analysis, protocol, node.route), patients) if with_counts else ""
        below = tuple(box(branch, branch.condition) for branch in tree.branches(node.route))
        return Box(title, detail, "next", condition, below, node.route + 1)

    counts = "Counts are of all past patients, not held out." if with_counts else ""
    return Flowchart("Flowchart", box(tree.root, ""), f"{MISSING_RULE if protocol.steps else ''} {counts}".strip())


def points_card(analysis: Analysis, protocol: Protocol, with_counts: bool = True) -> PointsCard:
    tree = NodeTree(protocol, analysis.cohort)
    rows = []
    for position, step in enumerate(protocol.steps):
        zones = {route: total_text(step, zone) for zone, route in enumerate(step.routes)}
        patients = counted(sum(node.patients for node in tree.branches(position)), "patient")
        rows.append(
            CardRow(
                test=test_title(protocol.measure(step.test)),
                bands=_bands_with_points(step, protocol),
                rule_out=zones.get("rule out", ""),
                otherwise="next test" if step.next_steps else "refer" if "refer" in zones else "",
                rule_in=zones.get("rule in", ""),
                detail=_about(_price_text(analysis, protocol, position), patients) if with_counts else "",
            )
        )
    return PointsCard("Points card", tuple(rows), f"{CARD_RULE} {MISSING_RULE}")


def _fits_a_card(protocol: Protocol) -> bool:
    """A card's row has one way out at each end, and one route between."""
    return protocol.is_card and all(
        len(set(step.routes)) == len(step.routes) and not (step.next_steps and "refer" in step.routes)
        for step in protocol.steps
    )


def can_be_drawn(protocol: Protocol) -> bool:
    return len(protocol.steps) <= MOST_DRAWN


def picture(analysis: Analysis, protocol: Protocol, with_counts: bool = True) -> Block:
    """The one form from which the protocol can best be followed."""
    if not can_be_drawn(protocol):
        return Text(
            f"With {len(protocol.steps):,} steps, this protocol is too large to draw. See “Protocol” for its steps."
        )
    if _fits_a_card(protocol):
        return points_card(analysis, protocol, with_counts)
    if any(step.points for step in protocol.steps):
        return sentences(protocol)
    return flowchart(analysis, protocol, with_counts)


def other_forms(analysis: Analysis, protocol: Protocol) -> tuple[Block, ...]:
    """Those that `picture` does not give."""
    if not can_be_drawn(protocol) or not any(step.points for step in protocol.steps):
        return (sentences(protocol),)
    return (*((sentences(protocol),) if _fits_a_card(protocol) else ()), flowchart(analysis, protocol))
