"""A protocol as a flowchart: a tree step by step, and a card round by round."""

from dataclasses import replace

from engine.model.cohort import FEWEST_SHOWN, Cohort
from engine.model.costs import VERDICTS
from engine.model.protocol import Protocol
from engine.presentation.blocks import Box, CardRound, Flowchart
from engine.presentation.branches import Branch, bands_text, open_branches
from engine.presentation.conditions import defined
from engine.presentation.stages import POOLED
from engine.presentation.ward import Ward, about
from engine.presentation.words import counted
from engine.protocols.cards import live_bands, parts
from engine.validation.risks import ending_sizes

MISSING_RULE = "“Missing” covers a result that cannot be had, and a value that is not listed."
REPEAT_RULE = "If a result is missing or unusable, or its value is not listed: repeat, or refer."
COUNTS = f"Counts are of all past patients, not held out. {POOLED}"


def no_result_note(ward: Ward) -> str:
    """What becomes of a patient without a usable result."""
    return (REPEAT_RULE if ward.refers_without(0) else MISSING_RULE) if ward.protocol.steps else ""


def shown_branches(protocol: Protocol, position: int) -> list[Branch]:
    """Those that a patient can take. Where every missing result is referred, a note says so once."""
    step, ways = protocol.steps[position], open_branches(protocol, position)
    if step.points:
        return ways
    live, measure = live_bands(protocol, step), protocol.measure(step.test)
    shown = []
    for way in ways:
        if bands := tuple(band for band in way.taken_by if band in live):
            shown.append(
                way if bands == way.taken_by else replace(way, condition=bands_text(step.bands, bands, measure))
            )
    return shown or ways


def orders_text(ward: Ward, position: int) -> str:
    """What reaching a step sets off."""
    return "; then ".join(map(ward.order, ward.protocol.rounds_at(position)))


def _patients(count: int) -> str:
    return counted(count, "patient") if count >= FEWEST_SHOWN else "few or no patients"


def flowchart(ward: Ward, cohort: Cohort | None = None) -> Flowchart:
    """With a cohort, it gives prices and counts the patients."""
    protocol = ward.protocol
    on_card = {part.steps[0]: part for part in parts(protocol)} if protocol.is_card else {}
    ended = ending_sizes(protocol, cohort)[1:] if cohort else None  # by [step, verdict]
    reaching = [] if ended is None else ended.sum(axis=1).tolist()
    for position in range(len(reaching) - 1, 0, -1):
        reaching[protocol.parents[position]] += reaching[position]

    def ending(position: int, way: Branch) -> Box:
        if isinstance(way.route, int):
            return box(way.route, way.condition, _patients(reaching[way.route]) if reaching else "")
        patients = "" if ended is None else _patients(int(ended[position, VERDICTS.index(way.route)]))
        verdict = ward.ending((), position, way.route)
        return Box(verdict.action, about(patients, verdict.detail), way.route, way.condition)

    def box(position: int, condition: str, patients: str) -> Box:
        step, schedule = protocol.steps[position], protocol.rounds_through[position]
        ordered = protocol.rounds_at(position)
        price = ward.price(schedule, len(schedule) - len(ordered)) if cohort else ""
        detail = about(ward.wait(ordered), price, patients)
        if part := on_card.get(position):
            last = part.steps[-1]
            title = f"Round {len(schedule)}: {ward.names(protocol.steps[at].test for at in part.steps)}"
            ways = [way for way in shown_branches(protocol, last) if way.taken_by[0] in part.zones]
            ways += [Branch("if not allowed to stop", last + 1, ())] * (len(ways) < len(protocol.steps[last].routes))
            return Box(title, detail, "next", condition, tuple(ending(last, way) for way in ways))
        orders = "" if ordered == ((step.test,),) else orders_text(ward, position)
        below = tuple(ending(position, way) for way in shown_branches(protocol, position))
        title = defined(step.test, ward.measures)
        return Box(title, about(orders[:1].upper() + orders[1:], detail), "next", condition, below, position + 1)

    if isinstance(protocol.start, str):
        everyone = counted(len(cohort), "patient") if cohort else ""
        root = Box(ward.action(protocol.start), about(everyone, ward.risk(-1, protocol.start)), protocol.start)
    else:
        root = box(0, "", counted(len(cohort), "patient") if cohort and not protocol.opening else "")
    notes = (no_result_note(ward), *ward.notes(), COUNTS if cohort else "")
    opening = [*ward.limits(), *ward.opening(cohort is not None)]
    later = dict.fromkeys(
        test for at in range(len(protocol.steps)) for tests in protocol.rounds_at(at) for test in tests
    )
    if later and (blanks := ward.blanks(later, together=False)):
        opening.append(CardRound("", blanks=blanks))
    return Flowchart("Flowchart", root, " ".join(filter(None, notes)), tuple(opening))
