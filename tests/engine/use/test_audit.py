from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from engine.cohort.new_patients import read_new_patients
from engine.files.records import write_audit_table
from engine.model.messages import InputError
from engine.model.protocol import Bands
from engine.model.study import PracticeColumn
from engine.presentation.use.audit import AuditWriter, audit_report, conclusion_text
from engine.use.applying import apply_protocol
from engine.use.audit import AuditColumns, audit
from tests.engine.analysis.troponin import troponin_protocol, troponins
from tests.kit import source_of


def audited(table, blank="pending", shared=None, **columns):
    shared = shared or troponin_protocol()
    patients = read_new_patients(source_of(table), shared.protocol.measures)
    decisions = apply_protocol(shared.protocol, patients, blank)
    return audit(shared, patients, decisions, blank, AuditColumns(**columns)), [
        decisions[at].decision for at in range(len(decisions))
    ]


def in_use(count=1000, seed=1):
    """The late troponin is taken only where the protocol orders it."""
    table = troponins(count, seed).drop(columns="ecg")
    return table.assign(late=table.late.where(table.trop.between(6, 49)))


def test_unchanged_patients_continue_with_or_without_outcomes():
    found, _ = audited(in_use())
    assert (found.conclusion, found.safety, found.adherence.exact) == ("continue", "kept", 1000)
    early, _ = audited(in_use().drop(columns="sick"))
    assert early.conclusion == "continue" and "cannot be judged" in conclusion_text(early)
    assert audited(in_use(20))[0].reasons == ("too few",)


def test_a_shifted_assay_is_seen_without_outcomes():
    table = troponins(1000, 1).drop(columns="sick")
    found, _ = audited(table.assign(trop=table.trop * 2, late=table.late * 2))
    assert (
        found.conclusion == "relearn" and {shift.test: shift.change for shift in found.shifts}["trop"] == "far shifted"
    )


def test_a_fall_in_sensitivity_means_relearn():
    table = in_use()
    table.loc[table.index[table.trop < 6][:50], "sick"] = "yes"
    assert audited(table)[0].reasons == ("broken",)


@pytest.mark.parametrize("blank", ["pending", "unavailable"])
def test_the_counts_are_those_of_the_list(blank):
    table = in_use()
    table.loc[::2, "late"], table.loc[::7, "sick"] = np.nan, None
    found, decisions = audited(table, blank)
    assert {name: count for name, count in found.counts.items() if count} == Counter(decisions)
    assert found.observed.referred.value == pytest.approx(decisions.count("refer") / 1000)
    stopped_by_limits = audited(table, "pending")[1].count("refer")
    lacking = decisions.count("order") if blank == "pending" else decisions.count("refer") - stopped_by_limits
    assert found.adherence.skipping == lacking > 100
    assert "not followed" in found.reasons and found.safety != "broken"


def test_skipped_and_added_tests_are_priced():
    found, _ = audited("trop,late,ecg,age\n2,3,normal,50\n2,,,50\n9,,normal,50\n9,9,,50\n")
    uses = {
        use.test: (use.ordered, use.skipped, use.skipped_cost, use.added, use.added_cost)
        for use in found.adherence.tests
    }
    assert uses == {"trop": (4, 0, 0, 0, 0), "late": (2, 1, 20, 1, 20), "ecg": (0, 0, 0, 1, 2)}


def test_outcomes_known_mostly_for_the_admitted_do_not_flatter():
    table = in_use(8000)
    whole, decisions = audited(table)
    sent_home = np.array(decisions) == "rule out"
    partial, _ = audited(table.assign(sick=table.sick.mask(sent_home & (table.index % 3 > 0))))
    assert partial.missed < whole.missed / 2 and "outcomes_uneven" in [notice.code for notice in partial.notices]
    assert 1 - partial.observed.sensitivity.value == pytest.approx(1 - whole.observed.sensitivity.value, rel=0.3)
    none, _ = audited(table.assign(sick=table.sick.mask(sent_home)))
    assert none.observed is None and none.reasons == ("unusable outcomes",)


def test_other_rules_have_neither_the_promise_nor_the_shares():
    shared = troponin_protocol()
    steps = (replace(shared.protocol.steps[0], bands=Bands((9.0, 50.0))), shared.protocol.steps[1])
    found, _ = audited(in_use(), shared=replace(shared, protocol=replace(shared.protocol, steps=steps), held_out=None))
    assert found.reasons == ("no promise",) and not found.shifts and found.observed


def test_no_small_group_or_result_is_shown(tmp_path):
    found, _ = audited("trop,late,sick\n" + "2,,no\n" * 7 + "731,,yes\n" * 3 + "3,4,no\n")
    write_audit_table(found, tmp_path / "audit.csv")
    table, pages = (tmp_path / "audit.csv").read_text(), repr(audit_report(found).sections)
    assert "rule in,under 5" in table and "rule out,7 or more" in table and "safety,,sensitivity" not in table
    assert "731" not in table + pages and "'3'" not in pages and "'3 (" not in pages and "'1'" not in pages


def test_a_few_misses_do_not_follow_from_the_sensitivity_or_the_cost():
    table = in_use().assign(sick=lambda table: table.sick.mask(table.trop < 50, "no"))
    table.loc[table.index[table.trop < 6][:2], "sick"] = "yes"
    found, _ = audited(table)
    assert found.missed == 2 and not {"sensitivity", "cost"} & set(AuditWriter(found).figures())
    assert f"{found.observed.sensitivity.value:.1%}" not in repr(audit_report(found).sections)


def test_ten_rows_of_each_patient_are_no_more_evidence_than_one():
    table = troponins(60, 3).assign(patient_id=[f"P{at}" for at in range(60)])
    table.loc[table.index[table.trop < 6][0], "sick"] = "yes"
    once, tenfold = (audited(pd.concat([table] * copies))[0] for copies in (1, 10))
    for name in ("conclusion", "patients", "counts", "missed", "positives", "shifts"):
        assert repr(getattr(once, name)) == repr(getattr(tenfold, name))
    assert tenfold.observed.sensitivity.low == pytest.approx(once.observed.sensitivity.low)
    assert audited(pd.concat([table.drop(columns="patient_id")] * 10))[0].patients < 80  # a few may be alike by chance


def test_pending_and_lost_outcomes_are_missing():
    table = in_use(300)
    words = table.sick.mask(table.index % 3 == 0, "pending").mask(table.index % 3 == 1, "9")
    found, _ = audited(table.assign(sick=words), shared=replace(troponin_protocol(), unknown_outcomes=("9",)))
    assert found.observed == audited(table.assign(sick=table.sick.where(table.index % 3 == 2)))[0].observed
    assert audited(table.assign(sick="lost to follow-up"))[0].reasons == ()


def test_the_months_add_up_and_a_small_one_joins_its_neighbour():
    days = ["2027-01-31"] * 100 + ["2027-02-01"] * 3 + ["2027-03-15"] * 95 + [""] * 2
    found, _ = audited(in_use(200).assign(date_of_birth="1950-01-01", visit_date=days))
    assert [(period.months, period.patients) for period in found.periods] == [
        (("2027-01",), 100),
        (("2027-02", "2027-03", ""), 100),
    ]
    assert sum(period.positives for period in found.periods) == found.positives > 0


def test_verdicts_that_the_ward_did_not_follow_are_reported_only_if_it_is_known():
    table = in_use(300)
    silent, decisions = audited(table)
    assert "Were its tests ordered?" in repr(audit_report(silent)) and "protocol followed" not in repr(
        audit_report(silent)
    )
    did = pd.Series(decisions).map({"rule out": "home", "rule in": "ward", "refer": "ward"})
    overruled = did.index[np.array(decisions) == "rule in"][:35]
    did[overruled], did[did.index[np.array(decisions) == "rule out"][:6]] = "home", ""
    found, _ = audited(table.assign(did=did), ward=PracticeColumn("did", ("ward",)))
    (departure,) = found.conduct.departures
    assert (departure.patients, departure.positives) == (35, (table.sick[overruled] == "yes").sum())
    assert found.reasons == ("overruled",) and found.conduct.unrecorded == 6
    assert len(found.missed_rows) == found.missed + departure.positives
    with pytest.raises(InputError, match="ruled out"):
        audited(table.assign(did=did.replace("", "left")), ward=PracticeColumn("did", ("ward",)))
