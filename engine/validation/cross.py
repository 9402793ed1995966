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

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Below this many cells the work is mostly Python's own, and a second thread only gets in the way.
CELLS_FOR_THREADS = 300_000


@contextmanager
def one_thread_of_algebra() -> Iterator[None]:
    """The algebra's own threads would fight the folds', and their number can change the last digit of a sum."""
    with threadpool_limits(1):
        yield


def each(
    work: Callable[[Item, Progress], Outcome], items: Sequence[Item], cohort: Cohort, progress: Progress, stage: str
) -> list[Outcome]:
    """Do like pieces of work on a cohort, two at a time if it is large. Each more thread would need its own copy."""
    done = [0.0] * len(items)

    def one(position: int) -> Outcome:
        def report(_: str, own: float) -> None:
            done[position] = own
            progress(f"{stage}, {min(done.count(1.0) + 1, len(items))} of {len(items)}", sum(done) / len(done))

        report("", 0.0)
        outcome = work(items[position], report)
        report("", 1.0)
        return outcome

    if len(cohort) * len(cohort.tests) < CELLS_FOR_THREADS:
        return [one(position) for position in range(len(items))]
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(one, range(len(items))))


# Takes the training patients and the held-out ones, and gives the held-out patients' paths under each name.
FoldWork = Callable[[Cohort, Cohort, Progress], dict[Item, Paths]]


def cross_validate(
    work: FoldWork[Item], cohort: Cohort, folds: int, seed: int, progress: Progress
) -> dict[Item, Paths]:
    """Every patient's path, each under what was learned without them."""

    def one_fold(split: tuple[Ints, Ints], report: Progress) -> dict[Item, Paths]:
        return work(cohort.take(split[0]), cohort.take(split[1]), report)

    divided = splits(cohort, folds, seed)
    by_fold = each(one_fold, divided, cohort, progress, "Validating on held-out patients")
    return {
        name: merge([(held_out, paths[name]) for (_, held_out), paths in zip(divided, by_fold, strict=True)])
        for name in by_fold[0]
    }
