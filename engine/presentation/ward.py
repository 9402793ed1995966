"""The wording that all forms of a protocol share: rounds, red flags, actions and risks."""

from collections.abc import Iterable, Sequence
from itertools import chain

from engine.analysis.sharing import terms_of
from engine.expressions.resolving import resolved
from engine.expressions.syntax import Call, Node
from engine.model.analysis import Analysis
from engine.model.cohort import FEWEST_SHOWN
from engine.model.costs import Verdict
from engine.model.protocol import Protocol
from engine.model.safeguards import Condition
from engine.model.tariff import Round
from engine.presentation.blocks import CardRound, Exit
from engine.presentation.branches import leaves_gaps
from engine.presentation.conditions import alternatives, by_name, condition_text, names_of
from engine.presentation.words import Money, listed, with_interval

REPEAT = "Repeat, or refer"
UNJUDGED = "a red flag cannot be judged for lack of a result"
BETWEEN_BANDS = "A result that falls between two bands counts in the lower."
RISK = "Risk is the share of positives to expect among new patients who end there (held out, 95% interval)."


def about(*parts: str) -> str:
    return " · ".join(filter(None, parts))


def wait_text(minutes: float) -> str:
    if minutes >= 48 * 60:
        return f"about {minutes / 24 / 60:.0f} days"
    if minutes > 120:
        return f"about {round(minutes / 60, 1):g} h"
    return f"about {max(minutes, 1):.0f} min" if minutes else ""


class Ward:
    def __init__(self, analysis: Analysis, protocol: Protocol) -> None:
        self.protocol, self.guards, self.measures = protocol, protocol.safeguards, by_name(protocol.measures)
        terms = terms_of(analysis, protocol)
        self._tariff, self._money = terms.tariff, Money.at(terms.costs, terms.currency, terms.tariff.prices)
        self._actions, endings = terms.actions, terms.endings
        self._risks = {(own.step, own.verdict): own.risk for own in endings if own.patients >= FEWEST_SHOWN}
        self._plain_flags = [own for own in self.guards.red_flags if self.needs_all(own.text)]
        self.flags_need_all = len(self._plain_flags) == len(self.guards.red_flags)

    def needs_all(self, text: str) -> bool:
        """Whether any missing result leaves this condition or formula unknown."""
        return _needs_all(resolved(text, self.measures))

    def names(self, tests: Iterable[str], joint: str = "and") -> str:
        names = names_of(dict.fromkeys(tests), self.measures)
        return listed(names, joint, most=len(names))

    def action(self, verdict: Verdict) -> str:
        own = self._actions.get(verdict, "").strip()
        return f"{verdict.capitalize()}: {own}" if own else verdict.capitalize()

    def risk(self, step: int, verdict: Verdict) -> str:
        return f"Risk {with_interval(risk)}" if (risk := self._risks.get((step, verdict))) else ""

    def ending(self, conditions: Iterable[str], step: int, verdict: Verdict) -> Exit:
        reminder = "Never with a red flag" if verdict == "rule out" and self.guards.never_rule_out_if else ""
        return Exit(tuple(conditions), verdict, self.action(verdict), about(reminder, self.risk(step, verdict)))

    def order(self, tests: Round) -> str:
        """Nobody orders an age or a symptom, and only the wait for a result tells those from a laboratory's tests."""
        at_hand = [test for test in tests if not self._tariff.minutes(((test,),))]
        kinds = (("order", [test for test in tests if test not in at_hand]), ("check", at_hand))
        return "; ".join(f"{verb} {self.names(own)}" for verb, own in kinds if own)

    def wait(self, rounds: Sequence[Round]) -> str:
        return wait_text(self._tariff.minutes(rounds))

    def price(self, rounds: Sequence[Round], since: int) -> str:
        """Of the rounds of a path from this one on."""
        if not self._tariff.prices or since == len(rounds):
            return ""
        charges = self._tariff.charges(chain(*rounds))
        price = sum(charges.get(test, 0) for test in chain(*rounds[since:]))
        return self._money.named(price) if price else "free"

    def heading(self, rounds: Sequence[Round], with_price: bool) -> CardRound:
        """Of the last of these rounds."""
        price = self.price(rounds, len(rounds) - 1) if with_price else ""
        return CardRound(f"Round {len(rounds)}: {self.order(rounds[-1])}", about(self.wait(rounds[-1:]), price))

    def audience(self) -> str:
        only_if = self.guards.only_if
        return f"Only for patients with: {condition_text(only_if.text, self.measures)}." if only_if else ""

    def opening(self, with_price: bool, also_needed: Sequence[str] = ()) -> list[CardRound]:
        """Each red flag stands in the round that completes its tests. The steps go on to read `also_needed`."""
        rounds, found = self.protocol.opening, []
        for count in range(1, len(rounds) + 1):
            rules = []
            if met := self._flags(self.guards.rule_in_if, count):
                rules.append(Exit(met, "rule in", self.action("rule in"), self.risk(-1, "rule in"), is_flag=True))
            if met := self._flags(self.guards.never_rule_out_if, count):
                rules.append(Exit(met, "muted", "Never rule out", self._instead(), is_flag=True))
            if count == len(rounds) and self.guards.no_result == "refer":
                needed = [*(test for flag in self._plain_flags for test in flag.inputs), *also_needed]
                rules += self.no_result(needed, "" if self.flags_need_all else UNJUDGED)
            heading = self.heading(rounds[:count], with_price)
            found.append(CardRound(heading.title, heading.detail, tuple(rules)))
        return found

    def _flags(self, flags: Sequence[Condition], count: int) -> tuple[str, ...]:
        before, now = (set(chain(*self.protocol.opening[:own])) for own in (count - 1, count))
        due = (flag for flag in flags if now.issuperset(flag.inputs) and not before.issuperset(flag.inputs))
        return tuple(text for flag in due for text in alternatives(flag.text, self.measures))

    def _instead(self) -> str:
        steps = self.protocol.steps
        if any(step.points and step.next_steps and "rule out" in step.routes for step in steps):
            return f"Go on instead; at the end, {self.guards.instead}"
        return f"{self.guards.instead.capitalize()} instead"

    def no_result(self, tests: Sequence[str], *others: str) -> list[Exit]:
        conditions = tuple(filter(None, (self.lacking(tests), *others)))
        return [Exit(conditions, "refer", REPEAT)] if conditions else []

    def lacking(self, tests: Sequence[str]) -> str:
        return f"no result for {self.names(tests, 'or')}" if tests else ""

    def notes(self) -> list[str]:
        gaps = any(leaves_gaps(step.bands, self.measures[step.test]) for step in self.protocol.steps)
        return [BETWEEN_BANDS] * gaps + [RISK] * bool(self._risks)


def _needs_all(node: Node) -> bool:
    return not isinstance(node, Call) or (
        node.function not in ("and", "or", "if") and all(map(_needs_all, node.arguments))
    )
