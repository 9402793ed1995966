"""Notices about results that were not ordered, and patients with no firm diagnosis."""

from engine.presentation.notices.wording import Fields, Sentence, Wording, filled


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
    "estimated, where 100% is as weak as in negative patients.",
    ("estimates", "floor", True): "A safety floor breaks if the untested cases' results are {point:.0%} weaker than "
    "estimated, where 100% is as weak as in negative patients.",
    ("estimates", "saving", False): "A saving remains even if the untested cases' results are as weak as in negative "
    "patients.",
    ("estimates", "floor", False): "The safety floors are kept even if the untested cases' results are as weak as in "
    "negative patients.",
    ("weights", "saving", True): "The saving is gone if the unverified patients hold {point:g} times as many cases as "
    "estimated.",
    ("weights", "floor", True): "A safety floor breaks if the unverified patients hold {point:g} times as many cases "
    "as estimated.",
    ("weights", "saving", False): "A saving remains even if the unverified patients hold {most:g} times as many cases "
    "as estimated.",
    ("weights", "floor", False): "The safety floors are kept even if the unverified patients hold {most:g} times as "
    "many cases as estimated.",
}

WORDING: Wording = {
    "tipping_point": lambda of: TIPPING_POINTS[of["basis"], of["claim"], bool(of["point"])].format_map(of),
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
    "left out. If they differ in what was not recorded, the figures are biased.",
    "verification_weights": _with_consequence(
        "Only {verified:,} of {patients:,} patients have a firm diagnosis, and who got one depends on their results, "
        "most on “{test}”. Each therefore also stands for like patients who got none, and the counts are estimates.",
        "That assumes that nothing unrecorded bore on both who was verified and the disease.",
    ),
    "never_verified": "The data cannot tell how the protocol does for {count:,} of {patients:,} patients: those with "
    "results like theirs, above all of “{test}”, were hardly ever verified. The figures describe only the others. "
    "Follow up a sample of these patients before relying on it.",
}
