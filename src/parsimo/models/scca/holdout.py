"""Refitting to two thirds of the people, to learn from the rest what holds."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from parsimo.engine.arrays import Ints
from parsimo.errors import InputError
from parsimo.models.scca.diagnosis import scores_help
from parsimo.models.scca.fitting import FOLD_TOL, Study, fit_pairs, tune
from parsimo.models.scca.pairs import Pairs
from parsimo.models.scca.permutation import permutation_test, tabulate
from parsimo.models.scca.phenotypes import Layout
from parsimo.tuning.folds import Fold, make_folds


class Splitter(NamedTuple):
    """Draws folds of any rows that keep the groups whole and the diagnoses balanced."""

    layout: Layout
    labels: Ints
    units: Ints
    seed: int

    def folds(self, cv: object, rows: Ints) -> tuple[list[Fold], list[str]]:
        """Return folds as rows of X, and notes on them."""
        folds = make_folds(
            cv,
            len(rows),
            strata=self.layout.strata(self.labels[rows]),
            groups=self.units[rows],
            random_state=self.seed,
        )
        return [(rows[train], rows[test]) for train, test in folds], folds.notes


class Verdict(NamedTuple):
    """What the held-out third showed."""

    table: pd.DataFrame
    scores_help: bool


def hold_out(
    study: Study,
    final: Pairs,
    splitter: Splitter,
    n_tuning_folds: int,
    n_permutations: int,
    n_jobs: int | None,
) -> Verdict:
    """Test each pair on people whom its weights, and their tuning, have not seen."""
    people, classes = study.people, splitter.layout.classes
    shape = study.n_components, len(classes)
    try:
        train, test = splitter.folds(3, np.flatnonzero(people.labels >= 0))[0][0]
        splitter.layout.check_sizes(people.take(train))
        inner = splitter.folds(n_tuning_folds, train)[0] if n_tuning_folds else []
    except InputError:  # Too few people to split.
        nobody = np.zeros(len(classes), np.int64)
        return Verdict(tabulate(classes, nobody, np.full(shape, np.nan), np.ones(shape)), False)
    factors = tune(study, inner, n_jobs)[0] if inner else (1.0, 1.0)
    pairs = fit_pairs(study, train, factors, FOLD_TOL).pairs
    scores = study.scores(pairs)
    rng = np.random.default_rng(splitter.seed)
    tested = permutation_test(
        scores.take(test), people.take(test), splitter.units[test], n_permutations, rng
    )
    order = pairs.matching(final).T
    correlations, pvalues = (np.take_along_axis(values, order, axis=0) for values in tested)
    pvalues[~final.active] = 1.0
    sizes = np.bincount(people.labels[test], minlength=len(classes))
    helps = len(classes) > 1 and scores_help(people.traits, people.labels, scores, train, test)
    return Verdict(tabulate(classes, sizes, correlations, pvalues), helps)
