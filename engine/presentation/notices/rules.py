"""Notices about directions, red flags and eligibility."""

from engine.presentation.notices.wording import Wording

WORDING: Wording = {
    "not_eligible": "Left out {count:row} that the protocol is not for.",
    "eligibility_unknown": "Left out {count:row} in which a blank leaves it unknown whether the protocol applies.",
    "direction_broken": "This protocol breaks the direction given for “{test}”: a worse result can give a milder "
    "verdict. The points card and the tree are learned to obey directions.",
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
