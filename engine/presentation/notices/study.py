"""Notices about a study: its columns, its gaps, its rules and its findings."""

from engine.analysis.checks import why_no_referral
from engine.analysis.implied_costs import WORK_UPS_PER_FALSE_ALARM
from engine.cohort.doubts import doubt_text
from engine.model.table import NotATest
from engine.presentation.notices.wording import Fields, Sentence, Wording, filled
from engine.validation.floors import COUNTED_AMONG, FLOOR_NAMES

# Notices about the columns' roles, the outcome and new patients.

NOT_A_TEST: dict[NotATest, str] = {
    "": "",
    "id": "an id",
    "constant": "a constant",
    "empty": "empty",
    "date": "a date",
    "stray_cells": "stray cells",
    "free_text": "free text",
    "mixed_units": "in mixed units",
    "redcap": "REDCap's own record keeping",
    "split": "read as two numbers",
    "personal": "a personal matter, such as race, insurance or marital status",
}

ANSWERS = {
    "confirmed": "It was confirmed as a real test, known before the diagnosis, whose odd values are real.",
    "ignored": "It was left out.",
}

COHORT: Wording = {
    "not_a_test": lambda of: f"“{of['column']}” is not used as a test: {NOT_A_TEST[of['reason']]}.",
    "repeated_patients": "“{column}”: {count:cell} with an id that occurs more than once. A patient's rows stay "
    "together in validation.",
    "no_prices": "There is no price list, so every test counts as free.",
    "no_outcome": "Left out {count:row} with no outcome.",
    "several_negatives": (
        "“{column}”: {count:,} different values count as negative.",
        "They are {cells}.",
    ),
    "outcome_not_known": (
        "“{column}”: words that say that the outcome is not known count as none.",
        "They are {cells}.",
    ),
    "identical_rows": "The results of {count:row} are identical with another row's, beyond what chance explains. Such "
    "rows count as one patient's, and stay together in validation.",
    "sentinel": "“{column}”: a code far from all results, in {count:cell}, was read as missing.",
    "leak": (
        lambda of: doubt_text("leak", of["column"], of["count"], of),
        "A run asks whether it was filled in after the diagnosis.",
    ),
    "odd_values": (
        lambda of: doubt_text("odd_values", of["column"], of["count"], of),
        "It holds {cells}. A run asks about that if the protocol reads this test.",
    ),
    "answered": lambda of: f"{doubt_text(of['doubt'], of['column'], of['count'], of)} {ANSWERS[of['answer']]}",
    # Only in the stored results of formats 1 and 2
    "blanks_by_outcome": "“{column}” is blank in {positive:.0%} of positive and {negative:.0%} of negative patients. "
    "Whether it was done may give the outcome away.",
    "unseen_category": "“{column}”: {count:cell} with a category that the protocol has never seen, handled as a "
    "missing result.",
    "unit_unchecked": "“{column}” is in {unit}, and the protocol records no unit. Check that it is the same.",
}


# Notices about results that were not ordered, and patients with no firm diagnosis.


def _too_few(of: Fields) -> str:
    so = "its blanks count as results that could not be had" if of["required"] else "it is not offered"
    return (
        f"“{of['column']}” has a result for fewer than {of['least']} patients of one outcome. "
        f"That is too few to learn from, so {so}."
    )


def _with_consequence(finding: str, in_format_2: str) -> Sentence:
    """Stored results of format 2 could call a floor proven on estimates, and keep their own last sentences."""
    now = "Nothing is called proven on those. A context column, such as the clinician's suspicion, improves them."
    return lambda of: f"{filled(finding, of)} {now if of.get('proves_nothing') else in_format_2}"


TIPPING_POINTS = {  # by what is assumed, what is claimed, and whether it tips
    ("estimates", "saving", True): "The saving is gone if the untested cases' results are {point:.0%} weaker than "
    "estimated, where 100% is as weak as in {others}.",
    ("estimates", "floor", True): "A safety floor breaks if the untested cases' results are {point:.0%} weaker than "
    "estimated, where 100% is as weak as in {others}.",
    ("estimates", "saving", False): "A saving remains even if the untested cases' results are as weak as in {others}.",
    ("estimates", "floor", False): "The safety floors are kept even if the untested cases' results are as weak as in "
    "{others}.",
    ("weights", "saving", True): "The saving is gone if the unverified patients hold {point:g} times as many cases as "
    "estimated.",
    ("weights", "floor", True): "A safety floor breaks if the unverified patients hold {point:g} times as many cases "
    "as estimated.",
    ("weights", "saving", False): "A saving remains even if the unverified patients hold {most:g} times as many cases "
    "as estimated.",
    ("weights", "floor", False): "The safety floors are kept even if the unverified patients hold {most:g} times as "
    "many cases as estimated.",
}

GAPS: Wording = {
    "tipping_point": lambda of: TIPPING_POINTS[of["basis"], of["claim"], bool(of["point"])].format_map(
        {"others": "negative patients"} | of
    ),
    "blanks_estimated": "Blanks in {tests} are taken as tests that were not ordered, and {count:result} estimated in "
    "their place. If a blank means that the result could not be had, mark it as unavailable.",
    "too_few_results": _too_few,
    "rests_on_estimates": _with_consequence(
        "For {share:.1%} of the patients the protocol orders a test that they never had ({tests}), so all its figures "
        "rest in part on estimated results.",
        "That assumes results like those of tested patients with the same outcome and other results. The intervals "
        "allow for chance, but not for that assumption.",
    ),
    "few_recorded": "“{test}” was recorded for only {count:,} of the {outcome} patients.",
    "comparator_on_estimates": "The figures for ordering everything rest on estimated results for {share:.1%} of the "
    "patients.",
    "practice_on_estimates": "{share:.1%} of the patients lack a result that current practice reads ({tests}). It is "
    "scored on the same estimates as the protocol.",
    "practice_as_typed": "{share:.1%} of the patients could not have a result that current practice reads ({tests}). "
    "It runs as typed for them, and the saving must also hold without them.",
    # Only in the stored results of formats 1 and 2
    "practice_on_blanks": "Current practice is scored on results as recorded, and {share:.1%} of the patients lack one "
    "that it reads ({tests}). They pay for the test and meet no condition, while the protocol gets an estimate. If "
    "they would have had the result, the comparison is biased, most likely against current practice.",
    "not_verified": "The outcome of {count:row} is not trusted, as the condition on who was verified is not met.",
    "verified_alike": "Nothing recorded tells the {count:patient} with no firm diagnosis from the rest, so they are "
    "left out.",
    "verification_weights": _with_consequence(
        "Only {verified:,} of {patients:,} patients have a firm diagnosis, and who got one depends on their results, "
        "most on “{test}”. Each therefore also stands for like patients who got none, and the counts are estimates.",
        "That assumes that nothing unrecorded bore on both who was verified and the disease.",
    ),
    "never_verified": "The data cannot tell how the protocol does for {count:,} of {patients:,} patients: those with "
    "results like theirs, above all of “{test}”, were hardly ever verified. The figures describe only the others. "
    "Follow up a sample of these patients before relying on it.",
}


# Notices about directions, red flags and eligibility.

RULES: Wording = {
    "not_eligible": "Left out {count:row} that the protocol is not for.",
    "eligibility_unknown": "Left out {count:row} in which a blank leaves it unknown whether the protocol applies.",
    "direction_broken": "This protocol breaks the direction given for “{test}”: a worse result can give a milder "
    "verdict. The points card and the tree are learned to obey directions.",
    "against_trend": "A worse result for {tests} can give a milder verdict, against the trend among the past patients. "
    "The points card and the tree are learned to run one way.",
    # Only projects of format 2 hold this one.
    "derived_against_directions": "The points card and the tree did not use “{column}”, because of the directions "
    "given for {inputs}. A new run can use it.",
    "cheaper_against_directions": "Ordering everything is cheaper, but its risk model goes against the direction given "
    "for {tests}. Check that direction. If the change between two results matters, add it as a derived test.",
    "own_no_result": "This protocol keeps its own rule for a result that cannot be had, which is not the study's.",
    "flags_against_specificity": "The red flags contradict the floor on specificity: {flags} alone would bring it down "
    "to {found:.1%}, and the floor is {limit:.1%}. Narrow a flag, or lower the floor.",
    "flags_against_referrals": "The red flags contradict the floors on specificity and referrals together: if nobody "
    "with {flags} is ruled out, specificity is at most {found:.1%}, and its floor is {limit:.1%}. Narrow a flag, or "
    "relax a floor.",
    "required_against_spending": "The required tests and red flags contradict the limit on money: {tests} cost "
    "{found:,.2f} for every patient, and the limit is {limit:,.2f}. Drop a rule, or raise the limit.",
}


# Notices about a study's settings and its findings.


def _figure(of: Fields, name: str) -> str:
    return f"{100 * of[name]:.4g}%" if of["floor"] in COUNTED_AMONG else f"{of[name]:,.2f}"


def _limit(of: Fields) -> str:
    side = "least" if of["floor"].startswith("min") else "most"
    which = f" for {of['diagnosis']}" if of.get("diagnosis") else ""
    return f"{FLOOR_NAMES[of['floor']]}{which} of at {side} {_figure(of, 'limit')}"


def _found(of: Fields) -> str:
    found = _figure(of, "found") if "found" in of else "a figure that would show a rare diagnosis,"
    return f"{found} on {'held-out' if of['held_out'] else 'its own training'} patients"


def _not_shown(of: Fields) -> str:
    reason = "the 95% interval reaches past it" if of["held_out"] else "only held-out patients can prove it"
    reason = "it rests on estimated results or weights" if of.get("is_estimated") else reason
    reason = "a kind of patient was never verified" if of.get("is_blind") else reason
    text = f"The required {_limit(of)} is kept ({_found(of)}) but not proven, as {reason}."
    if "cases" in of and of["cases"] < of["needed"]:
        among = f"patients with {of['diagnosis']}" if of.get("diagnosis") else COUNTED_AMONG[of["floor"]]
        text += f" Proof would take at least {of['needed']:,} {among} even with no error; there are {of['cases']:,}."
    return text


def _implied(of: Fields) -> str:
    alarm, missed = of["false_positive"], of["false_negative"]
    said = {
        "false_positive": f"A false alarm was not priced, and counts as {alarm:,.10g} ({WORK_UPS_PER_FALSE_ALARM} "
        "full work-ups, unless tests are free). ",
        "false_negative": "A missed case was not priced. Keeping the floor on sensitivity is like valuing one at "
        f"{missed:,.10g}, or {missed / alarm:,.1f} false alarms. ",
    }
    return "".join(said[name] for name in of["implied"]) + "Every cost per patient rests on this."


ANALYSIS: Wording = {
    "implied_costs": _implied,
    "layers_left_out": lambda of: (
        f"Every patient is ruled in or out, and the layer method is left out. {why_no_referral(of['has_costs'])}"
    ),
    "nobody_deferred": lambda of: (
        f"Only a safeguard refers anyone, and the layer method is left out. {why_no_referral(of['has_costs'], True)}"
    ),
    "penalty_conditions": "A referral is dear beside the cheaper mistake, so the layer method's penalty may not widen "
    "the zone of deferral as it should. Compare its layers with and without the penalty; no other method is affected.",
    "floor_broken": lambda of: f"The protocol does not keep the required {_limit(of)}: it reached {_found(of)}.",
    "floor_not_shown": _not_shown,
    "floor_by_referring": lambda of: (
        f"The required {_limit(of)} is met mainly by referring patients, which counts as no error."
    ),
    "floor_alternatives": "Some other ways of deciding kept every floor; the comparison of methods lists them first.",
    "nothing_qualifies": "Nothing qualifies: no way of deciding kept every floor. Relax a floor, or add tests or "
    "patients.",
    "like_cases_and_controls": (
        "The table looks like cases with chosen controls, and no prevalence was given. Its costs and risks hold only "
        "where illness is as common as in the table.",
        "Give --prevalence, or --consecutive if these are all who came.",
    ),
    "seen_before": "Left out {count:row} that the study's own table has too, as those are not other patients.",
    "all_seen_before": "All its patients are in the study's own table, so its figures are not held out.",
    "dates_unused": "“{column}” parts too few earlier patients from later ones, so no later patients were checked.",
    "no_decision": "“{column}” records no decision for {count:,} of the patients. They are left out of the comparison "
    "with current practice, on both sides.",
    # Only in the stored results of formats 1 and 2
    "blank_decisions": "“{column}” records no decision for {count:,} of the patients. They count as ruled out today.",
    "missing_elsewhere": "“{column}” is missing or unreadable for {count:,} of {patients:,} patients ({share:.0%}). "
    "They pay for the test, and follow the protocol's rule for a missing result.",
    "unused_missing_elsewhere": "Mostly missing, though this protocol does not need it: {tests}.",
    "no_outcome_elsewhere": "Left out {count:row} with no outcome.",
    "no_audit": ("The outcomes could not be used, so safety was not audited.", "{reason}"),
}
