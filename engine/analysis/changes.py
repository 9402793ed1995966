"""What differs between a table and the one that replaces it."""

from engine.model.table import Column, Table

MISSING_SHIFT = 0.1


def changed_columns(old: Table, new: Table) -> tuple[str, ...]:
    """A sentence for each column that came, went, or is read differently."""
    changes = [f"“{column.name}” is new." for column in new.columns if old.find(column.name) is None]
    for column in old.columns:
        if (successor := new.find(column.name)) is None:
            changes.append(f"“{column.name}” is gone.")
        else:
            changes += [f"“{column.name}” {change}." for change in _changes(column, successor)]
    return tuple(changes)


def _changes(old: Column, new: Column) -> list[str]:
    if old.kind != new.kind:
        return [f"changed its kind from {old.kind} to {new.kind}"]
    changes = []
    if old.unit != new.unit:
        changes.append(f"changed its unit from {old.unit or 'none'} to {new.unit or 'none'}")
    if old.kind == "category":
        if added := [level for level in new.levels if level not in old.levels]:
            changes.append(f"has new values: {', '.join(added)}")
        if lost := [level for level in old.levels if level not in new.levels]:
            changes.append(f"no longer has the values: {', '.join(lost)}")
    before, after = (column.missing / max(len(column.values), 1) for column in (old, new))
    if abs(after - before) >= MISSING_SHIFT:
        changes.append(f"went from {before:.0%} missing to {after:.0%}")
    return changes
