"""The protocol file: readable JSON, without patients."""

import json
from pathlib import Path

import msgspec

from engine.analysis.sharing import SharedProtocol, shared_protocol
from engine.cohort.prices import checked_prices
from engine.files.atomic import write_whole
from engine.files.versions import FileFormat
from engine.model.analysis import Analysis
from engine.model.messages import InputError
from engine.reading.source import load_source

FORMAT = FileFormat("protocol", version=1)


def save_protocol(analysis: Analysis, path: Path | str) -> None:
    """Write the recommended protocol, with the costs, prices and held-out figures under which it was made."""
    content = FORMAT.header | msgspec.to_builtins(shared_protocol(analysis), enc_hook=lambda number: number.item())
    write_whole(Path(path), msgspec.json.format(msgspec.json.encode(content), indent=1) + b"\n")


def load_protocol(path: Path | str) -> SharedProtocol:
    source = load_source(Path(path))
    with FORMAT.reading(source.name):
        shared = msgspec.convert(FORMAT.checked(json.loads(source.data), source.name), SharedProtocol)
    try:
        shared.costs.check()
        shared.protocol.check()
        checked_prices(shared.tariff.prices)
    except InputError as error:
        raise InputError(f"{source.name} is damaged. {error} Export it again from its project.") from error
    return shared
