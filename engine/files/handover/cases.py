"""`test_cases.csv`: made-up patients with the decisions that a system which runs the protocol must give."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from engine.analysis.applying import Decisions, apply_protocol
from engine.cohort.new_patients import NewPatients
from engine.cohort.ranges import plausible
from engine.expressions.resolving import inputs_of
from engine.expressions.syntax import Name, Node
from engine.files.handover.cutoffs import Cutoff, Patients, Results, cutoffs_in
from engine.files.handover.rules import codes_text
from engine.files.handover.search import Search, firsts, grouped
from engine.files.records import Record
from engine.model.arrays import Floats, Ints
from engine.model.costs import RULE_OUT
from engine.model.messages import Progress, no_progress
from engine.model.protocol import Protocol
from engine.model.table import Table, name_key, number_text
from engine.scoring.routing import endings

NO_RESULT = "no result"  # neither a number nor a category, so a result that cannot be had; a blank would be pending
TRIED = 40  # patients, among whom a pair is sought whose decision turns on a cut-off


@dataclass(frozen=True, eq=False)
class Case:
    position: int  # of the step that it checks; -1 before the first
    checks: str
    results: Floats
    pending: tuple[str, ...] = ()


def case_records(protocol: Protocol, progress: Progress = no_progress) -> list[Record]:
    """A test that the protocol would not order for a patient is left blank."""
    search = Search(protocol, progress)
    results = search.results
    cases = sorted(
        [*_endings(search), *_contrasts(search), *_waiting(search), *_implausible(search)],
        key=lambda case: case.position,
    )
    decisions = _decided(protocol, results, cases)
    always = protocol.safeguards.only_if.inputs if protocol.safeguards.only_if else ()
    rows: dict[tuple[str, ...], tuple[int, dict[str, None]]] = {}
    for number, case in enumerate(cases):
        shown = {*decisions[number].tests, *always} - {*case.pending}
        cells = tuple(_cell(results, name, case.results) if name in shown else "" for name in results.measures)
        place = f"step {case.position + 1}" if case.position >= 0 else "start"
        rows.setdefault(cells, (number, {}))[1][f"{place}: {case.checks}"] = None
    records: list[Record] = []
    taken = set(map(name_key, results.measures))

    def ours(record: Record) -> Record:
        return {f"{key} (Triwise)" if key in taken else key: value for key, value in record.items()}

    codes = codes_text(protocol, tuple(results.measures))
    for cells, (number, checks) in rows.items():
        decision = decisions[number]
        after = {"expected_decision": decision.decision, "expected_next_tests": "; ".join(decision.next_tests)}
        after |= {"checks": "; ".join(checks), "protocol": protocol.identifier} | ({"codes": codes} if codes else {})
        own = dict(zip(results.measures, cells, strict=True))
        records.append(ours({"case": len(records) + 1}) | own | ours(after))
    return records


def _cell(results: Results, name: str, patient: Floats) -> str:
    measure, value = results.measures[name], patient[results.index[name]]
    if np.isnan(value):
        return NO_RESULT + "!" * (NO_RESULT in map(name_key, measure.levels))
    return number_text(value) if measure.kind == "number" else measure.levels[int(value)]


def _decided(protocol: Protocol, results: Results, cases: list[Case]) -> Decisions:
    patients = np.array([case.results for case in cases])
    blank = {name: np.array([name in case.pending for case in cases]) for name in results.measures}
    columns = {
        name: replace(column, values=np.where(blank[name], np.nan, column.values))
        for name, column in results.columns(patients).items()
    }
    unseen = {name: np.isnan(column.values) & ~blank[name] for name, column in columns.items()}
    return apply_protocol(protocol, NewPatients(Table("", "", (), np.arange(len(cases))), columns, blank, unseen))


def _plainest_first(search: Search, patients: Patients, *before: np.ndarray) -> Ints:
    return np.lexsort((search.results.oddness(patients), *before))


def _endings(search: Search) -> Iterator[Case]:
    """Each branch of each step under each safeguard, and on a card with its lowest and its highest total."""
    for position, patients in search.at_step.items():
        total, lacking, flagged = search.state(position, patients)
        if position < 0:
            truths = [search.results.value(node, patients) for node in search.results.conditions]
            opened = search.opened(patients)
            order = _plainest_first(search, patients, ~opened.going_on)
            ending = [opened.verdict, opened.reason, opened.rounds]
            for patient in {
                at: None for keys in ([], *([own] for own in truths)) for at in firsts(ending + keys, order)
            }:
                yield Case(position, "safeguards" if truths else "any patient", patients[patient])
            continue
        step = search.protocol.steps[position]
        band = search.band(step, patients)
        branch = np.searchsorted(step.totals, total, side="right") if step.points else band
        forbidden = flagged & (np.array(step.routes, dtype=object)[branch] == "rule out")
        keys = [branch, lacking, band == step.bands.count, forbidden]
        for patient in firsts(keys, _plainest_first(search, patients, flagged)):
            checks = "missing result" if lacking[patient] else "red flag" if forbidden[patient] else "branch"
            yield Case(position, checks, patients[patient])
        for sign in (1, -1) if step.totals else ():
            for patient in firsts([branch], _plainest_first(search, patients, flagged, sign * total, lacking)):
                yield Case(position, f"total {total[patient]:.0f}", patients[patient])


def _waiting(search: Search) -> Iterator[Case]:
    """Each round with none of its results in, and with each one alone still to come."""
    protocol = search.protocol
    for position, patients in search.at_step.items():
        ends_early = ~search.opened(patients).going_on if position < 0 else np.zeros(len(patients))
        patient = patients[_plainest_first(search, patients, ends_early)[0]]
        for tests in protocol.rounds_at(position) if position >= 0 else protocol.opening:
            for pending in dict.fromkeys((tests, *((test,) for test in tests))):
                yield Case(position, "pending", patient, pending)


def _implausible(search: Search) -> Iterator[Case]:
    """For each test, a patient whom the steps would rule out with a result that cannot be true."""
    protocol, results = search.protocol, search.results
    everyone = np.concatenate(list(search.at_step.values()))
    for name, measure in results.measures.items():
        if limits := plausible(measure):
            slips = (np.floor(limits.least) - 1, np.ceil(limits.most) + 1)
            tried = np.concatenate([results.changed(everyone, name, slip) for slip in slips])
            ended = endings(protocol, results.columns(tried), len(tried), eligible=search.eligible(tried))
            had = np.array([any(name in tests for tests in rounds) for rounds in protocol.rounds_through])
            fitting = (ended.verdict == RULE_OUT) & had[ended.step]
            if fitting[patient := _plainest_first(search, tried, ~fitting)[0]]:
                yield Case(int(ended.step[patient]), f"implausible {name}", tried[patient])


def _contrasts(search: Search) -> Iterator[Case]:
    """Patients alike but for one category, or for the side of one cut-off; if possible, with different decisions."""
    protocol, results = search.protocol, search.results
    tried: list[tuple[int, list[str], list[Patients]]] = []
    for position, patients in _reaching(search).items():
        nodes: list[Node] = results.conditions if position < 0 else [results.node(protocol.steps[position].test)]
        cutoffs = [own for node in nodes for own in cutoffs_in(node)]
        for cutoff in dict.fromkeys(cutoffs if position < 0 else results.of_step(protocol.steps[position])):
            if cutoff.own:
                tried.append((position, _sides(results, cutoff), list(results.straddling(cutoff, patients))))
        for name in dict.fromkeys(name for node in nodes for name in inputs_of(node)):
            variants = [results.changed(patients, name, level) for level in results.levels(name)]
            tried.append((position, [f"{name} is {level}" for level in results.measures[name].levels], variants))
    if not (everyone := [patients for _, _, variants in tried for patients in variants]):
        return
    joined = np.concatenate(everyone)
    ended = endings(protocol, results.columns(joined), len(joined), eligible=search.eligible(joined))
    reached = np.full((protocol.depth + 1, len(joined)), -1, dtype=np.int32)  # by layer, with 0 for the start
    for layer, move in enumerate(search.moves(joined), 1):
        reached[layer, move.patients] = move.step
    start, oddness = 0, results.oddness(joined)
    for position, texts, variants in tried:
        if variants and len(variants[0]):
            rows = start + np.arange(len(variants) * len(variants[0])).reshape(len(variants), -1)
            start += rows.size
            there = reached[protocol.layers[position] if position >= 0 else 0, rows] == position
            differ = [(own[rows] != own[rows[0]]).any(axis=0) for own in (ended.step, ended.verdict)]
            best = np.lexsort((oddness[rows].sum(axis=0), ~differ[0], ~differ[1], -there.sum(axis=0)))[0]
            for text, row, is_there in zip(texts, rows[:, best], there[:, best], strict=True):
                yield from [Case(position, text, joined[row])] if is_there else []


def _reaching(search: Search) -> dict[int, Patients]:
    """By step, some who reach it. Those made for later steps show whether a cut-off can change the decision."""
    everyone = np.concatenate(list(search.at_step.values()))
    rows = {-1: np.arange(len(everyone))}
    for move in search.moves(everyone):
        rows |= grouped(move.patients, move.step)
    random, oddness = np.random.default_rng(0), search.results.oddness(everyone)
    reaching = {}
    for position, own in rows.items():
        own = random.permutation(own)
        plainest = own[np.argsort(oddness[own], kind="stable")[:TRIED]]
        reaching[position] = everyone[np.union1d(plainest, own[:TRIED])]
    return reaching


def _sides(results: Results, cutoff: Cutoff) -> list[str]:
    derived = (name for name, node in results.formulas.items() if node == cutoff.value)
    what = cutoff.value.column if isinstance(cutoff.value, Name) else next(derived, "")
    what = what or f"formula of {', '.join(inputs_of(cutoff.value))}"
    return [f"{what} {sign} {number_text(cutoff.cut)}" for sign in (("<=", ">") if cutoff.strict else ("<", ">="))]
