"""The optimiser's tuning constants. They were chosen on the tables and clinics of docs/benchmarks.md.

"Cases" are the patients without the commonest diagnosis. Costs are shares of the avoidable cost of testing nobody.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    # Patients
    most_rows: int = 30_000  # drawn from a large table, in equal parts by diagnosis; ample for a protocol of one page
    quantiles_a_root: float = 1.5  # a number's bins, over the cube root of the cases; more give chance more choice
    fewest_quantiles: int = 12
    most_quantiles: int = 32
    most_tests_searched: int = 60
    quick_rows: int = 1500  # in the thinned sample on which the searches explore; up to twice that with many cases
    cache_bytes: int = 48_000_000  # for the risk models that are kept

    # The additive models
    bends: int = 2  # curves by which a number may depart from a straight line
    most_terms: int = 160  # in one model
    most_terms_screened: int = 500
    straight_variance: float = 0.15  # of a term's log odds, until the patients say otherwise
    bend_variance: float = 0.02
    variance_updates: int = 4
    ridge_pooling: float = 100.0  # how far a test's variance is drawn to that of all: much gives ridge regression…
    sparse_pooling: float = 0.2  # …and little lets a few tests stand out
    everything_pooling: float = 1.0  # for the comparison that orders every test
    inner_folds: int = 5
    most_pairs: int = 12
    pair_ridge: float = 2.0

    # The forest
    groves: int = 3  # missing results are drawn afresh for each
    trees_a_grove: int = 16
    forest_depth: int = 8
    share_seen: float = 0.65  # of the patients, by each tree…
    most_seen: int = 1000  # …and at most so many of each outcome
    share_of_features: float = 0.6  # tried at each split
    most_features: int = 20
    most_levels: int = 12  # of a category, the commonest
    doubt: float = 0.02  # the weight of the prevalence in a forest's risk, which keeps log odds finite

    # The blend: precisions of the priors that the models deserve equal weights, and that those sum to 1
    equal_weights: float = 10.0
    whole_weight: float = 2.0

    # Smoothing
    synthetic_rows: int = 8000
    likeness: float = 0.7  # how much a synthetic patient keeps of what sets the real one apart
    scepticism: float = 2.0  # a correlation counts once its square is so many times its sampling variance
    equal_weight_cases: int = 600  # with so many, the real patients weigh as much as the synthetic ones
    outcome_power: float = 5  # of the real patients' weight, which gives that of their true outcomes
    surprise_margin: float = 1.645  # standard errors by which real misses must exceed the model's to correct it
    plenty_of_cases: int = 4000  # with so many, the real patients will do, unless results are missing
    most_exact_rules: int = 3  # in a list of cut-offs that is taken for the truth if it makes no mistake
    most_exact_splits: int = 24  # likewise, in a tree for several diagnoses

    # A test is searched only if one of these p values is reached; together they let about 1 noise test in 12 through
    trend_p: float = 0.05
    any_pattern_p: float = 0.015
    adjusted_p: float = 0.03  # given all other tests

    # Complexity. Chance savings shrink with the root of the number of cases, and so does the penalty
    line_penalty: float = 0.015  # what a card's line must save, with one case…
    least_line_penalty: float = 0.0005  # …and with any number; several illnesses share it
    split_penalty: float = 1.5  # of a tree; this and the next five are in lines
    exit_penalty: float = 0.5
    round_penalty: float = 0.25
    band_penalty: float = 0.15  # times the digits of its cut-off
    point_penalty: float = 0.03  # for each of the largest points
    cell_penalty: float = 0.4  # for each cell with points, where each diagnosis has a column
    usual_cells: int = 3  # of such a line, until its points are known
    tree_handicap: float = 0.1  # the share of its cost by which a tree must beat the card, with one case
    card_handicap: float = 0.03  # the share by which a card with a column for each diagnosis must beat the tree

    # Cards
    most_lines: int = 10
    most_rounds: int = 6
    most_bands: int = 4
    spans: tuple[int, ...] = (3, 5, 7, 9)  # the largest points that are tried
    column_spans: tuple[int, ...] = (5, 9, 14)  # with a column for each diagnosis; points are cut off at the above
    most_cells: int = 40  # with points, in all those columns…
    most_filled: float = 0.45  # …and as a share of all cells
    least_inner_band: float = 0.06  # of the patients of either outcome
    least_outer_band: float = 0.02
    least_band_width: float = 0.25  # of the interquartile range or, if that is less, of the band's distance from zero
    turn_evidence: float = 4.0  # the log likelihood that a number must gain by being worse at both ends
    clear_trend: float = 3.0  # standard errors; a number with such a trend on its own never counts the other way
    band_evidence: float = 0.15  # the log likelihood that a band must gain, times the digits of its cut-off
    points_ridge: float = 0.1  # slight, as the risk model has done the shrinking
    early_weight: float = 0.5  # of the fit of the totals before the last, beside that of the last
    backfits: int = 1
    additions_tried: int = 5
    exchanges_tried: int = 2
    drops_tried: int = 4
    settling_passes: int = 2
    price_powers: tuple[float, ...] = (
        1,
        0.5,
    )  # of a price, by which a test's gain is divided when a card is first grown
    patience: int = 2  # tests may pay only together, so growing goes on past so many losses
    finalists: int = 3
    finalist_margin: float = 4.0  # the lines by which a finalist may trail
    tuning_passes: int = 2
    unreached_weight: float = 0.02  # of a patient in a round that they miss, so that every total is decided

    # Trees
    most_leaves: int = 16
    splits_tried: int = 3  # at each node on the way to the best tree…
    most_splits_tried: int = 5  # …and where many diagnoses compete for it
    splits_played: int = 16  # in a play-out from the root
    least_allotted: float = 0.6  # a node that is due less of a split than this is not divided in a play-out
    enough_rows: int = 300  # a node that keeps so many after thinning is judged on those
    digit_share: float = 0.01  # of a split's promise, what each digit of its cut-off costs, with several diagnoses
    few_levels: int = 5  # up to so many, every subset of a category's levels is a split

    # Floors
    floor_margin: float = 1.645  # standard errors; a one-sided 95% bound
    floor_searches: int = 3
    floor_adjustments: int = 12  # of the multipliers, after each search
    first_step: float = 0.5  # of a multiplier's logarithm…
    step_growth: float = 1.5
    step_shrinkage: float = 0.6
    highest_multiplier: float = 12.0  # …which ends here

    # One result settles the matter if so many past patients had one as extreme, and nearly all of them were positive
    fewest_settled: int = 10
    settling_share: float = 0.9

    # Variants
    # The share by which a plainer protocol may cost more than the search's, and still be recommended. That one has
    # already dropped every line that saves less than the penalty, so the two together come to about 1%.
    plain_margin: float = 0.005
    near_equal: float = 0.05  # the share by which a variant may cost more


SETTINGS = Settings()
