"""Notices about results that were not ordered, and patients with no firm diagnosis."""

from engine.presentation.notices.wording import Fields, Wording


def _too_few(of: Fields) -> str:
    so = "its blanks count as results that could not be had" if of["required"] else "it is not offered"
    return (
        f"“{of['column']}” has a result for fewer than {of['least']} patients of one outcome. "
        f"That is too few to learn from, so {so}."
    )


WORDING: Wording = {
    "blanks_estimated": "Blanks in {tests} are taken as tests that were not ordered, and {count:result} estimated in "
    "their place. If a blank means that the result could not be had, mark it as unavailable.",
    "too_few_results": _too_few,
    "rests_on_estimates": "For {share:.1%} of the patients the protocol orders a test that they never had ({tests}), "
    "so all its figures rest in part on estimated results. That assumes results like those of tested patients with the "
    "same outcome and other results. The intervals allow for chance, but not for that assumption.",
    "few_recorded": "“{test}” was recorded for only {count:,} of the {outcome} patients.",
    "comparator_on_estimates": "The figures for ordering everything rest on estimated results for {share:.1%} of the "
    "patients.",
    "practice_on_blanks": "Current practice is scored on results as recorded, and {share:.1%} of the patients lack one "
    "that it reads ({tests}). They pay for the test and meet no condition, while the protocol gets an estimate. If "
    "they would have had the result, the comparison is biased, most likely against current practice.",
    "not_verified": "The outcome of {count:row} is not trusted, as the condition on who was verified is not met.",
    "verified_alike": "Nothing recorded tells the {count:patient} with no firm diagnosis from the rest, so they are "
    "left out. If they differ in what was not recorded, the figures are biased.",
    "verification_weights": "Only {verified:,} of {patients:,} patients have a firm diagnosis, and who got one depends "
    "on their results, most on “{test}”. Each therefore also stands for like patients who got none, and the counts are "
    "estimates. That assumes that nothing unrecorded bore on both who was verified and the disease.",
    "never_verified": "The data cannot tell how the protocol does for {count:,} of {patients:,} patients: those with "
    "results like theirs, above all of “{test}”, were hardly ever verified. The figures describe only the others. "
    "Follow up a sample of these patients before relying on it.",
}
