from dataclasses import fields
from typing import get_type_hints

from engine.files.schema.convert import classes_in, stored_keys
from engine.files.schema.keys import KEYS, VERSION
from engine.files.schema.migrations import MIGRATIONS
from engine.model.project import Project
from engine.model.versions import SharedProtocol


def stored_classes():
    found = [Project, SharedProtocol]
    for kind in found:
        for hint in get_type_hints(kind).values():
            found += [inner for inner in classes_in(hint) if inner not in found]
    return found


def test_every_field_of_the_model_has_a_stored_key():
    faults = []
    for kind in stored_classes():
        names, stored = [part.name for part in fields(kind)], list(stored_keys(kind).values())
        if kind not in KEYS:
            faults.append(f"add the line {kind.__name__}: {(*[''] * (VERSION - 1), ' '.join(names))}")
            continue
        faults += [f"add “{name}” to text {VERSION} of {kind.__name__}" for name in names if name not in stored]
        faults += [f"{kind.__name__} has no field “{old}”: write key=new_name" for old in stored if old not in names]
    assert not faults, "In engine/files/schema/keys.py, " + "; ".join(faults)


def test_the_migrations_lead_from_the_first_version_to_this_one():
    assert list(MIGRATIONS) == list(range(1, VERSION))
    assert max(map(len, KEYS.values())) <= VERSION
