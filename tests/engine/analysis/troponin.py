"""A typed protocol on simulated patients: trop under 6 rules out, 50 rules in, and else a rise of 4 rules in."""

from dataclasses import replace
from functools import cache

import pandas as pd

from benchmarks.clinics import chest_pain
from engine.analysis.review import revise
from engine.analysis.run import analyse
from engine.analysis.sharing import shared_protocol
from engine.model.protocol import Bands, Step
from engine.model.study import Derived
from engine.model.tariff import Price
from engine.protocols.assembly import assemble, obey
from tests.kit import reviewed, study_of, table_of

STEPS = (
    Step("trop", Bands((6.0, 50.0)), ("rule out", 1, "rule in", "refer")),
    Step("rise", Bands((4.0,)), ("rule out", "rule in", "refer")),
)
PRICES = (Price("trop", 10, "blood", 4), Price("late", 20), Price("ecg", 7, "blood", 2), Price("age", 0))


def troponins(count, seed):
    drawn = chest_pain(count, seed)
    columns = {"trop": drawn.troponin_0h, "late": drawn.troponin_3h, "ecg": drawn.ecg, "age": drawn.age}
    return pd.DataFrame(columns).assign(sick=drawn.infarction)


@cache
def troponin_protocol():
    """Nothing was learned, so its figures on the past patients may stand as its promise."""
    table = table_of(troponins(2000, 0))
    study = study_of(prices=PRICES, derived=(Derived("rise", "late - trop"),), method="threshold", folds=0)
    analysis = analyse(table, study)
    edited = revise(
        analysis, table, reviewed(study, edited=obey(assemble("tree", STEPS, 0, analysis.cohort), analysis.cohort))
    )
    shared = shared_protocol(edited)
    return replace(shared, protocol=replace(shared.protocol, method="tree"), held_out=edited.recommended.training)
