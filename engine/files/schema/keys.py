"""The keys under which each class of the model is stored.

A class has one text for each version of the formats, which lists the keys that came with that version:

    cuts              the key `cuts` holds the field `cuts`
    figures=metrics   the key `figures` holds the field `metrics`
    -summary          the key `summary` ended here, and a migration says what becomes of it

An option is not listed here: its declaration gives its key and version. A key that an older file lacks takes
the field's default, unless a migration gives it another value. The texts of a released version never change, but for
the names after `=`. A subclass adds to the keys of its base.
"""

from engine.model import (
    analysis,
    cohort,
    costs,
    messages,
    metrics,
    protocol,
    recipe,
    study,
    sweeps,
    table,
    tariff,
    versions,
)
from engine.model.project import Project

VERSION = 3

KEYS: dict[type, tuple[str, ...]] = {
    Project: ("source table study analysis",),
    versions.SharedProtocol: (
        "made_with outcome positive protocol costs tariff currency patients data_sha256 held_out",
        "endings actions recipe baseline",
        "alarms approval patient_id unknown_outcomes promise=stated_promise cost_matrix",
    ),
    versions.Shares: ("", "test patients shares cuts levels"),
    versions.Baseline: ("", "protocol tests verdicts lacking"),
    versions.Version: ("", "name made_on shared note approval", "optimism"),
    versions.Promise: ("", "", "figures basis inherited"),
    versions.Approval: ("", "by on", "against"),
    # The table
    table.Source: ("name data",),
    table.ColumnChoice: ("name kind missing_codes replacements order keep_case",),
    table.ReadOptions: (),
    table.Measure: (
        "name kind levels ordered unit decimals missing_codes replacements formula inputs",
        "direction usual middle caption value_names code scale",
    ),
    table.Column: ("values not_a_test", "", "if_confirmed"),
    table.Table: ("name sha256 columns rows options sheets skipped notices",),
    messages.Notice: ("code severity summary detail column count rows cells", "-summary -detail values file"),
    # Combining
    recipe.KeptTest: ("", "code name"),
    recipe.UnitChoice: ("", "code unit factors drop_others"),
    recipe.Link: ("", "key to columns"),
    recipe.CodeNames: ("", "key label"),
    recipe.Diagnoses: ("", "link code positive absent", "more_codes system certainty only_if named"),
    recipe.Recipe: (
        "",
        "id test value unit time ordered reported patient carried take start within tests min_share units joins names "
        "diagnoses reading",
        "worded comparator status specimen split_by ignored only_if clocks time_format time_zone opens unlimited ties "
        "sample end is_old",
    ),
    # Costs and prices
    costs.Costs: (),
    costs.CostMatrix: ("", "", "diagnoses verdicts cells normal figures"),
    costs.Differential: ("", "", "diagnoses verdicts has_normal groups"),
    tariff.Price: ("test price group price_in_group", "minutes"),
    tariff.Rules: (),
    tariff.Tariff: ("prices rules inputs", "waiting_cost"),
    # A protocol
    protocol.Bands: ("cuts strict groups",),
    protocol.Step: ("test bands routes points totals", "rounds", "columns leads"),
    protocol.Protocol: ("method measures steps start", "opening safeguards", "is_old differential"),
    protocol.Condition: ("", "text inputs"),
    protocol.Safeguards: (
        "",
        "rule_in_if never_rule_out_if instead no_result only_if",
        "limits old_default never_exclude_if",
    ),
    protocol.Limit: ("", "", "test low high worse levels whole_below"),
    # The study
    study.Floors: (),
    study.LayerOptions: (),
    study.Derived: ("name formula",),
    study.PracticeStep: ("test rule_out_if rule_in_if",),
    study.PracticeRule: ("", "verdict condition"),
    study.PracticeForm: (),
    study.PracticeColumn: (),
    study.Scenario: ("name costs",),
    study.Label: ("", "caption unit value_names code"),
    study.ReportStyle: (),
    study.Review: (
        "practice_form practice_column second_reading=external_reading style",
        "pick versions version labels actions",
    ),
    study.Study: (
        "costs include cuts rules floors layer_options scenarios reading review",
        "blanks_by_test recipe implied",
    ),
    # The results
    cohort.Cohort: (
        "tests positive=outcomes rows tariff person flow notices",
        "safeguards eligibility weight estimated not_offered unverified",
        "context prevalence differential",
    ),
    cohort.Unverified: ("", "tests person per_verified", "context"),
    metrics.Paths: ("verdict path orders prices before if_stopped", "rounds waits waiting_cost", "known differential"),
    metrics.Estimate: ("value low high",),
    metrics.Allowance: ("", "optimism imputations", "is_repeated"),
    metrics.Calibration: ("", "patients predicted observed"),
    metrics.EndingRisk: ("", "step verdict patients risk", "shares"),
    metrics.Metrics: (
        "counts tests cost test_cost harm sensitivity specificity npv ppv referred positives_ruled_in "
        "negatives_ruled_out",
        "minutes minutes_90 waiting referral_cost effective prevalence",
        "differential sensitivities",
    ),
    metrics.Difference: (
        "cost test_cost harm tests missed false_alarms",
        "minutes waiting referred referral_cost mistakes",
    ),
    sweeps.Alternative: ("false_negative protocol training held_out",),
    sweeps.WhatIf: ("alternatives resamples chosen",),
    analysis.Ranked: ("test gain chi_square p_value constant copy_of cramers_v",),
    analysis.Layer: ("layer test alpha beta ruled_in deferred ruled_out decision_cost test_cost balance",),
    analysis.Stage: ("training held_out", "allowance"),
    analysis.Layering: ("penalty ranking layers chosen protocol stages held_out held_out_paths",),
    analysis.Result: (
        "name protocol paths training held_out_paths held_out stages",
        "endings calibration allowance",
        "among inherited",
    ),
    analysis.GroupMetrics: ("label figures=metrics comparator", "", "difference"),
    analysis.Trial: ("", "", "protocol among imputed"),
    analysis.ScenarioResult: ("name costs chosen_layer tests figures=metrics",),
    analysis.Reviewed: (
        "results differences reweighted subgroups second=external notices",
        "year unweighted recorded outcomes period",
        "compared with_results estimated_share edit_on_later",
    ),
    analysis.Year: ("", "metrics difference"),
    analysis.Analysis: (
        "study cohort file_name sha256 reading version methods ids layering other_layering threshold_curve later "
        "scenarios what_if reviewed notices finished",
        "baseline imputed redrawn",
        "trial",
    ),
}
