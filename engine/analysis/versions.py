"""Keeping, approving and choosing versions, and what changes when the data do. Each change gives a new review."""

from dataclasses import replace
from datetime import date
from itertools import count
from typing import get_args

from engine.analysis.sharing import present_terms, shared_protocol, without_promise
from engine.model.analysis import Analysis, Result
from engine.model.messages import InputError
from engine.model.protocol import Origin, Protocol
from engine.model.study import Review
from engine.model.table import Column, Table
from engine.model.versions import Approval, Basis, Promise, SharedProtocol, Version

# Keeping, approving and choosing.

EDIT = "Edit"


def usable_protocols(review: Review, analysis: Analysis | None) -> list[tuple[str, SharedProtocol]]:
    """The one on show first, if there is an analysis, and then the versions from the newest."""
    shown = analysis.shown_version if analysis else None
    versions = list(reversed(review.versions))
    versions.sort(key=lambda kept: not (shown and kept.name == shown.name))
    found = [(f"{kept.name} (approved)" if kept.approval else kept.name, kept.shared) for kept in versions]
    return [(shown_name(analysis), shared_protocol(analysis)), *found] if analysis and not shown else found


def shown_name(analysis: Analysis) -> str:
    """The name of the protocol on show: its version's, if it is one."""
    if version := analysis.shown_version:
        return version.name
    return _name(analysis, analysis.recommended)


def _name(analysis: Analysis, result: Result) -> str:
    names = {
        analysis.study.method: "Recommended protocol",
        Origin.EDITED: "Edited protocol",
        Origin.PICKED_LAYER: "Layer picked by hand",
        "current_practice": "Current practice",
    }
    return names.get(result.name, "Protocol picked by hand")


def comparable(review: Review, analysis: Analysis) -> dict[str, tuple[str, Result | Version]]:
    """All that can be set side by side, each with its name, under a key. The one on show comes first."""
    results = analysis.results
    shown = [analysis.recommended.name, analysis.unedited.name, "current_practice", analysis.study.method]
    found: dict[str, tuple[str, Result | Version]] = {}
    for name in shown:
        if name == Origin.VERSION:
            found |= {
                f"version {kept.name}": (kept.name, kept) for kept in review.versions if kept.name == review.version
            }
        elif name in results:
            found[name] = _name(analysis, results[name]), results[name]
    return found | {f"version {kept.name}": (kept.name, kept) for kept in reversed(review.versions)}


def holding(analysis: Analysis, version: Version) -> Analysis:
    """The analysis, which may be older than the version, with that among its versions so that it can be drawn."""
    review = analysis.study.review
    return replace(
        analysis, study=replace(analysis.study, review=replace(review, versions=(*review.versions, version)))
    )


def free_name(review: Review, stem: str) -> str:
    """The stem with the first number that no version's name has taken."""
    taken = {version.name.casefold() for version in review.versions}
    return next(name for number in count(1) if (name := f"{stem} {number}").casefold() not in taken)


def with_version(
    review: Review, name: str, shared: SharedProtocol, today: date, note: str = "", optimism: tuple[float, ...] = ()
) -> Review:
    """The review with this protocol kept as a new version."""
    version = Version(_checked_name(review, name), today.isoformat(), shared, note.strip(), optimism=optimism)
    return replace(review, versions=(*review.versions, version))


def with_shown_kept(review: Review, analysis: Analysis, name: str, today: date, note: str = "") -> Review:
    """Keep the protocol on show, and go on showing it as that version."""
    kept = with_version(review, name, shared_protocol(analysis), today, note, analysis.recommended.allowance.optimism)
    return replace(kept, edited=None, version=kept.versions[-1].name)


def with_edit_kept(review: Review, analysis: Analysis, today: date) -> Review:
    """The review with its edit, if any, kept as a version, unless one has the same rules.

    The analysis may lag behind the edit.
    """
    if (protocol := review.edited) is None:
        return review
    if analysis.study.review.edited == protocol:
        protocol = analysis.protocol
    review = replace(review, edited=None)
    if any(version.protocol.identifier == protocol.identifier for version in review.versions):
        return review
    shared, note = present_terms(analysis), "Kept when another protocol took its place."
    if protocol is not analysis.protocol:
        shared = without_promise(shared, replace(protocol, method=Origin.EDITED))
    return with_version(review, free_name(review, EDIT), shared, today, note, analysis.recommended.allowance.optimism)


def choosing(
    review: Review,
    analysis: Analysis,
    today: date,
    *,
    layer: int | None = None,
    pick: str = "",
    version: str = "",
    edited: Protocol | None = None,
) -> Review:
    """Show another protocol; with no choice, the recommendation. An edit is kept, unless a sweep still offers it."""
    explored = [other.protocol for other in analysis.what_if.alternatives] if analysis.what_if else []
    if review.edited not in explored:
        review = with_edit_kept(review, analysis, today)
    return replace(review, edited=edited, layer=layer, pick=pick, version=version)


def described(review: Review, name: str, new_name: str, note: str) -> Review:
    """The review with a version's name and note changed. An approved version is refused."""
    version = _unlocked(review, name)
    new_name = _checked_name(review, new_name, but=version)
    changed = _swapped(review, version, replace(version, name=new_name, note=note.strip()))
    return replace(changed, version=new_name) if review.version == name else changed


def promise_to_record(version: Version, present: Promise | None) -> Promise:
    """What an approval commits to: the version's own promise, unless its figures in the present study are sounder."""
    if not (promises := list(filter(None, (version.shared.promise, present)))):
        raise InputError(f"“{version.name}” has no figures to promise. Run a study in which it can be used.")
    return max(promises, key=lambda promise: get_args(Basis).index(promise.basis))


def check_approval(version: Version, by: str, on: date) -> None:
    """Refuse an approval by nobody, or one from before the version was made."""
    if not by.strip():
        raise InputError("Say who approved it.")
    if on.isoformat() < version.made_on:
        raise InputError(f"It was made on {version.made_on}, so it cannot have been approved before that.")


def approved(review: Review, name: str, by: str, on: date, present: Promise | None = None, against: str = "") -> Review:
    """Lock a version, and record its promise and any advice that was overruled, so that its file says so too."""
    version = _unlocked(review, name)
    check_approval(version, by, on)
    approval, promise = Approval(" ".join(by.split()), on.isoformat(), against), promise_to_record(version, present)
    shared = replace(version.shared, approval=approval, stated_promise=None if version.shared.held_out else promise)
    return _swapped(review, version, replace(version, shared=shared, approval=approval))


def without_version(review: Review, name: str) -> Review:
    version = _unlocked(review, name)
    kept = tuple(other for other in review.versions if other is not version)
    return replace(review, versions=kept, version="" if review.version == name else review.version)


def _unlocked(review: Review, name: str) -> Version:
    version = review.version_named(name)
    if version.approval:
        raise InputError(f"“{name}” is approved, and so is locked. Edit a copy of it instead.")
    return version


def _swapped(review: Review, old: Version, new: Version) -> Review:
    return replace(review, versions=tuple(new if kept is old else kept for kept in review.versions))


def _checked_name(review: Review, name: str, but: Version | None = None) -> str:
    name = " ".join(name.split())
    if not name:
        raise InputError("Give the version a name.")
    if any(other.name.casefold() == name.casefold() for other in review.versions if other is not but):
        raise InputError(f"There is a version “{name}” already. Choose another name.")
    return name


# What differs between a table and the one that replaces it.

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
