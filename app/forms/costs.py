"""The cost matrix as six fields of text. An empty referral cost stands for the proposed one."""

from dataclasses import asdict, dataclass, field, replace

from app.forms.fields import amount_text
from app.state.diagnoses import PROPOSED_SHARE
from engine.model.costs import COST_NAMES, Costs
from engine.model.messages import InputError
from engine.model.study import MISTAKES as IMPLIED
from engine.model.study import Study
from engine.model.table import number_text
from engine.presentation.words import Money
from engine.reading.values.cells import parse_amount

REFERRALS = {
    "defer_positive": ("false_negative", "true_positive"),
    "defer_negative": ("false_positive", "true_negative"),
}
MISTAKES = ("false_negative", "false_positive")


@dataclass(frozen=True)
class TypedCosts:
    costs: Costs | None = None  # None while a field is unreadable, or a mistake has no cost
    faults: dict[str, str] = field(default_factory=dict)
    lacking: tuple[str, ...] = ()
    proposed: dict[str, float] = field(default_factory=dict)

    @property
    def why_not(self) -> str:
        """Why there are no costs."""
        lacking = f"Type the cost of {' and of '.join(COST_NAMES[name] for name in self.lacking)}."
        return "" if self.costs else next(iter(self.faults.values()), lacking)


def _proposals(amounts: dict[str, float]) -> dict[str, float]:
    return {
        name: float(number_text(amounts[right] + PROPOSED_SHARE * (amounts[wrong] - amounts[right])))
        for name, (wrong, right) in REFERRALS.items()
        if wrong in amounts and amounts[wrong] > amounts[right]
    }


def read_costs(texts: dict[str, str], referrals: bool) -> TypedCosts:
    """The costs that these fields give, with their faults and the proposals for empty ones."""
    amounts, faults = {"true_positive": 0.0, "true_negative": 0.0}, {}
    for name, text in texts.items():
        if text and (referrals or name not in REFERRALS):
            try:
                amounts[name] = parse_amount(text)
            except InputError as error:
                faults[name] = f"The cost of {COST_NAMES[name]}: {error}"
    proposed = _proposals(amounts) if referrals else {}
    lacking = tuple(name for name in MISTAKES if not texts.get(name))
    if faults or lacking:
        return TypedCosts(None, faults, lacking, proposed)
    # An impossible mistake has no proposal; the fault is its own, and not that of the empty referral cost.
    least = {name: amounts[right] for name, (_, right) in REFERRALS.items()} if referrals else {}
    costs = Costs(**(least | proposed | amounts))
    return TypedCosts(costs, costs.faults(), (), proposed)


def stated_costs(study: Study) -> Costs | None:
    """The costs that the user gave; None where a limit on misses stands in for them."""
    return None if "false_negative" in study.implied else study.costs


def with_costs(study: Study, costs: Costs | None) -> Study:
    """The study with these costs as the user's own, so that none is implied by a floor."""
    return replace(study, costs=costs, implied=())


def lone_referral_cost(study: Study) -> float | None:
    """The cost of a referral, if it is given beside a limit on misses."""
    return study.costs.defer_negative if study.costs and not stated_costs(study) else None


def lone_alarm_cost(study: Study) -> float | None:
    """The cost of a false alarm, if it is given beside a limit on misses."""
    return study.costs.false_positive if study.costs and study.implied == ("false_negative",) else None


def with_lone_referral_cost(study: Study, cost: float | None) -> Study:
    return _with_lone_costs(study, lone_alarm_cost(study), cost)


def with_lone_alarm_cost(study: Study, cost: float | None) -> Study:
    return _with_lone_costs(study, cost, lone_referral_cost(study))


def _with_lone_costs(study: Study, alarm: float | None, referral: float | None) -> Study:
    """For a study that leaves the cost of a missed case to be implied."""
    if alarm is None and referral is None:
        return with_costs(study, None)
    implied = IMPLIED if alarm is None else ("false_negative",)
    return replace(study, costs=Costs(alarm or 0, 0, referral, referral), implied=implied)


def implied_text(costs: Costs, currency: str) -> str:
    """The sentence that says what a limit on misses implies about the costs."""
    sums = [getattr(costs, name) for name in MISTAKES]
    money = Money(0, currency.strip()) if all(each == round(each) for each in sums) else Money.at(costs, currency)
    missed, false_alarm = map(money.named, sums)
    return f"If a false alarm is put at {false_alarm}, keeping this limit is like valuing a missed case at {missed}."


def cost_texts(costs: Costs | None) -> dict[str, str]:
    """The fields that give these costs, with nothing in those that may be left empty."""
    if costs is None:
        return dict.fromkeys(COST_NAMES, "")
    amounts = asdict(costs)
    implied = {"true_positive": 0.0, "true_negative": 0.0} | _proposals(amounts)
    return {name: "" if amounts[name] == implied.get(name) else amount_text(amounts[name]) for name in COST_NAMES}
