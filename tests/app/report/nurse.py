"""Someone who works a protocol from its printed words alone."""

import operator
import re

from engine.presentation.blocks import Flowchart

SIGNS = {"<": operator.lt, "≤": operator.le, ">": operator.gt, "≥": operator.ge, "=": operator.eq}


def number(text):
    return float(text.replace("−", "-"))


def only(matches):
    (match,) = matches
    return match


def holds(result, value):
    def one(part):
        if value is None or isinstance(value, str) or part == "missing":
            return part == ("missing" if value is None else value)
        if part == "any value":
            return True
        if whole := re.fullmatch(r"(−?\d+)(?:(?:–| to )(−?\d+))?", part):  # between two bands counts in the lower
            return number(whole[1]) <= value < number(whole[2] or whole[1]) + 1
        ends = (end.split() for end in part.split(" to "))
        return all(SIGNS[end[0] if end[1:] else "≥"](value, number(end[-1])) for end in ends)

    return result == "any result" or any(map(one, re.split(", | or ", result)))


class Nurse:
    """A patient is their results by printed name. One that was not ordered cannot be read."""

    def __init__(self, patient):
        self.patient, self.results, self.total, self.flagged = patient, {}, 0, None
        self.bars, self.flag_tests = [], []

    def work(self, picture):
        if isinstance(picture, Flowchart):
            return self._rounds(picture.opening) or self._tree(picture.root, picture.note)
        return self._rounds(picture.rounds)

    def _order(self, text):
        for names in re.findall(r"(?:order|check) ([^;·]+)", text, re.IGNORECASE):
            self.results |= {name: self.patient[name] for name in re.split(", | and ", names.strip())}

    def _meets(self, condition):
        if condition.startswith("any result of a round"):
            return None in self.results.values()
        if condition.startswith("a red flag cannot"):
            return any(self.results.get(name, 0) is None for name in self.flag_tests)
        if condition == "any total":
            return True
        if condition.startswith("no result for "):
            return any(self.results[name] is None for name in re.split(", | or ", condition.split(" for ")[1]))
        name, result = re.fullmatch(r"(\w+)(?: is | )(.*)", condition).groups()
        return holds(result, self.total if name == "total" else self.results[name])

    def _is_barred(self, bar):
        """By any result in hand, ordered or not."""
        if slip := re.fullmatch(r"(.*) is under (\d+) and not whole.*", bar):
            values = (self.patient[name] for name in re.split(", | or ", slip[1]))
            return any(value and value % 1 and value < int(slip[2]) for value in values)
        if bar.startswith("a red flag cannot"):
            return self._meets(bar)
        name, result = re.fullmatch(r"(\w+)(?: is | )(.*)", bar).groups()
        return name in self.patient and holds(result, self.patient[name])

    def _verdict(self, action, may_go_on):
        verdict = action.split(":")[0].lower().replace("repeat, or ", "")
        if verdict == "rule out" and self.flagged:
            goes_on = may_go_on and self.flagged.startswith("Go on")
            return None if goes_on else re.search("refer|rule in", self.flagged.lower())[0]
        if verdict == "rule out" and any(map(self._is_barred, self.bars)):
            return "refer"
        return None if verdict.startswith("go on") else verdict

    def _rounds(self, rounds):
        always = [rule for block in rounds if not block.title for rule in block.rules]
        self.bars = [bar for block in rounds for bar in block.bars]
        for block in filter(lambda block: block.title and not block.bars, rounds):
            self._order(block.title)
            for row in block.rows:
                earned = [number(points) for result, points in row.bands if holds(result, self.results[row.test])]
                self.total += only(earned) if earned else float("nan")
            flags = [rule for rule in block.rules if rule.is_flag]
            self.flag_tests += (text.split()[0] for rule in flags for text in rule.conditions if "red flag" not in text)
            for rule in (*flags, *always, *block.rules[len(flags) :], *block.exits):
                if not rule.conditions or any(map(self._meets, rule.conditions)):
                    if rule.action == "Never rule out":
                        self.flagged = rule.detail
                    elif verdict := self._verdict(rule.action, block is not rounds[-1]):
                        return verdict
                    else:
                        break
        return None

    def _tree(self, box, note):
        while box.branches:
            self._order(box.detail)
            result = self.results.setdefault(box.title, self.patient[box.title])
            if result is None and "repeat, or refer" in note:
                return "refer"
            box = only(branch for branch in box.branches if holds(branch.condition, result))
        return self._verdict(box.title, may_go_on=False)
