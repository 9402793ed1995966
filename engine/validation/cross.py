"""Cross-validation of any learner."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from threadpoolctl import threadpool_limits

from engine.model.arrays import Ints
from engine.model.cohort import Cohort
from engine.model.messages import Progress
from engine.model.metrics import Paths
from engine.scoring.pricing import merge
from engine.validation.folds import splits
from engine.validation.optimism import Folds
from engine.validation.tally import Tally

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Below this many cells the work is mostly Python's own, and a second thread only gets in the way.
CELLS_FOR_THREADS = 300_000
MOST_SCORED_OFTEN = 50_000  # rows


@contextmanager
def one_thread_of_algebra() -> Iterator[None]:
    """The algebra's own threads would fight the folds', and their number can change the last digit of a sum."""
    import scipy.special  # noqa: F401  # it brings an OpenBLAS of its own, and only a loaded one can be limited

    with threadpool_limits(1):
        yield


def each(
    work: Callable[[Item, Progress], Outcome], items: Sequence[Item], cohort: Cohort, progress: Progress, stage: str
) -> list[Outcome]:
    """Do like pieces of work on a cohort, two at a time if it is large. Each more thread would need its own copy."""
    done = [0.0] * len(items)

    def one(position: int) -> Outcome:
        def report(_: str, share: float) -> None:
            done[position] = share
            progress(f"{stage}, {min(done.count(1.0) + 1, len(items))} of {len(items)}", sum(done) / len(done))

        report("", 0.0)
        outcome = work(items[position], report)
        report("", 1.0)
        return outcome

    if len(cohort) * len(cohort.tests) < CELLS_FOR_THREADS:
        return [one(position) for position in range(len(items))]
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(one, range(len(items))))


# Takes the training patients, the held-out ones, and the rows of the former on which to score, or None for all.
# Gives under each name the held-out patients' paths, and the training patients' tally.
FoldWork = Callable[[Cohort, Cohort, Ints | None, Progress], dict[Item, tuple[Paths, Tally]]]


def cross_validate(
    work: FoldWork[Item], cohort: Cohort, scored: Cohort, folds: int, seed: int, progress: Progress
) -> dict[Item, Folds]:
    """Every patient's path, each under what was learned without them. `scored` is the cohort with its blanks filled."""
    divided = splits(cohort, folds, seed)

    def one_fold(number: int, report: Progress) -> dict[Item, tuple[Paths, Tally]]:
        training, held_out = divided[number]
        # Each fold scoring just its neighbour still covers every patient once.
        neighbour = cohort.rows[divided[number - 1][1]] if len(cohort) > MOST_SCORED_OFTEN else None
        return work(cohort.take(training), scored.take(held_out), neighbour, report)

    def joined(name: Item) -> Folds:
        paths = merge([(held_out, found[name][0]) for (_, held_out), found in zip(divided, by_fold, strict=True)])
        seen = Tally.joined([found[name][1] for found in by_fold])
        return Folds(paths, Tally.of(paths, cohort.diagnosis, cohort.weight), seen)

    by_fold = each(one_fold, range(folds), cohort, progress, "Validating on held-out patients")
    return {name: joined(name) for name in by_fold[0]}
