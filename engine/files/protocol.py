"""The protocol file: readable JSON, without patients."""

import json
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from engine.analysis.sharing import shared_protocol, without_promise, without_rare_illnesses
from engine.cohort.prices import checked_prices
from engine.expressions.syntax import inputs_of, require_condition, resolved
from engine.files.atomic import write_whole
from engine.files.schema.convert import FileFormat, from_record, to_record
from engine.model.analysis import Analysis
from engine.model.messages import InputError
from engine.model.protocol import Origin, Protocol
from engine.model.tariff import Tariff
from engine.model.versions import SharedProtocol
from engine.reading.source import load_source

FORMAT = FileFormat("protocol", cure="Correct it, or export it again from its project.")
IDENTIFIER = "identifier"
LONGEST_CHAIN = 100  # of tests that must each follow another
MOST_CHAINS = 100_000  # that lead to one test; pricing it walks them all


def save_protocol(analysis: Analysis, path: Path | str) -> None:
    """Write the recommended protocol, with the costs, prices and held-out figures under which it was made."""
    write_whole(Path(path), protocol_bytes(shared_protocol(analysis)))


def protocol_bytes(shared: SharedProtocol) -> bytes:
    """The content of a protocol file, with its identifier and with rare illnesses pooled."""
    content = FORMAT.header | {IDENTIFIER: shared.protocol.identifier} | to_record(without_rare_illnesses(shared))
    return json.dumps(content, default=to_record, ensure_ascii=False, indent=1).encode() + b"\n"


def load_protocol(path: Path | str) -> SharedProtocol:
    """The protocol in this file, with its terms.

    One whose rules no longer give its identifier was changed by hand, and loses its figures and approval.
    """
    source = load_source(Path(path))
    version, content = FORMAT.parsed(source.data, source.name)
    with FORMAT.reading(source.name):
        identifier = content.pop(IDENTIFIER, None) if version > 1 else None
        shared = from_record(content, SharedProtocol, version, complete=False)
        shared.verdict_costs.check()
        if shared.verdict_costs.differential != shared.protocol.differential:
            raise InputError("Its costs and its rules must name the same diagnoses and verdicts.")
        shared.protocol.check()
        _check_formulas(shared.protocol)
        checked_prices(shared.tariff.prices)
        _check_order(shared.tariff)
        _check_past(shared)
        if version > 1 and identifier != shared.protocol.identifier:
            shared = without_promise(shared, replace(shared.protocol, method=Origin.EDITED))
        elif shared.protocol.is_edited:
            shared = replace(shared, held_out=None, endings=shared.endings if shared.stated_promise else ())
    return shared if identifier == shared.protocol.identifier else replace(shared, approval=None)


def _check_formulas(protocol: Protocol) -> None:
    """Each reads real columns alone, so none can lead back to itself."""
    guards, real = protocol.safeguards, {measure.name: measure for measure in protocol.measures if not measure.formula}
    derived = [measure for measure in protocol.measures if measure.formula]
    conditions = [*guards.red_flags, *filter(None, [guards.only_if])]
    for what, text, inputs, is_condition in (
        *((f"The formula of “{measure.name}”", measure.formula, measure.inputs, False) for measure in derived),
        *(
            (f"The condition “{condition.text[:80]}”", condition.text, condition.inputs, True)
            for condition in conditions
        ),
    ):
        try:
            node = resolved(text, real)
            if is_condition:
                require_condition(node)
        except InputError as error:
            raise InputError(f"{what}: {error}") from None
        if set(inputs_of(node)) != set(inputs):
            raise InputError(f"{what}: its “inputs” must list the columns that it reads.")


def _check_past(shared: SharedProtocol) -> None:
    measures, past = {measure.name: measure for measure in shared.protocol.measures}, shared.baseline
    for measure in measures.values():
        if any(ends and not ends[0] <= ends[1] for ends in (measure.usual, measure.middle)):
            raise InputError(f"The usual range of “{measure.name}” must begin with its lower end.")
    if past and past.protocol == shared.protocol.identifier:
        verdicts = shared.protocol.differential.verdicts
        described = [
            (shares, measures[shares.test].levels if shares.test in measures else None) for shares in past.tests
        ]
        for past_shares, levels in (*described, *([(past.verdicts, verdicts)] if past.verdicts else [])):
            fitting = levels is not None and set(past_shares.levels) <= set(levels) and past_shares.patients > 0
            if (
                not fitting
                or len(past_shares.shares) != len(past_shares.cuts or past_shares.levels)
                or (past_shares.cuts and past_shares.levels)
            ):
                raise InputError(f"Its shares of past patients do not fit “{past_shares.test or 'the verdicts'}”.")


def _check_order(tariff: Tariff) -> None:
    earlier = {test: list(inputs) for test, inputs in tariff.inputs.items()}
    for later, before in tariff.rules.after:
        earlier.setdefault(later, []).append(before)
    try:
        order = list(TopologicalSorter(earlier).static_order())
    except CycleError as error:
        circle = " → ".join(f"“{name}”" for name in error.args[1][:8])
        raise InputError(f"Its rules or derived tests go round in a circle: {circle}.") from None
    longest: dict[str, int] = {}
    chains: dict[str, int] = {}
    for test in order:
        longest[test] = 1 + max((longest[other] for other in earlier.get(test, ())), default=0)
        chains[test] = sum(chains[other] for other in earlier.get(test, ())) or 1
        if longest[test] > LONGEST_CHAIN or chains[test] > MOST_CHAINS:
            raise InputError(f"Its rules put too many tests before “{test}”.")
