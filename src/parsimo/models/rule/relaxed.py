"""The default rule: a relaxed, penalised regression of the scores' contrasts on the terms."""

import numpy as np

from parsimo.engine import losses
from parsimo.engine.path import solve_paths
from parsimo.engine.penalties import Penalty
from parsimo.engine.problem import Problem
from parsimo.models.rule.design import Design, Scaling, contrast_basis
from parsimo.models.rule.linear import LinearRule
from parsimo.models.rule.scores import Scores, Split
from parsimo.models.rule.study import Study

GRID = 1.001 * np.geomspace(1, 0.02, 16)  # Multiples of the penalty at which a term first enters.
_RELAXATION = 0.1
_JITTER = 1e-8  # The levels of a nominal covariate sum to one; this picks the shortest solution.
_MOST_TERMS = 100  # No longer rule is readable.
_MOST_COMPRESSED = 300
_TOLERANCE = 1e-4


class Regression:
    """The weighted least-squares problem of some rows, with the intercept solved out."""

    def __init__(
        self, design: Design, scaling: Scaling, targets: np.ndarray, weights: np.ndarray
    ) -> None:
        self.design, self.scaling = design, scaling
        shares = weights / weights.sum()
        self.level = shares @ targets
        self.X, self.shift, self.linear = _moments(design, scaling, shares, targets - self.level)
        self.blocks, self.strengths = _blocks(design, scaling)

    def pull(self) -> np.ndarray:
        """Return for each term the penalty below which its block would enter an empty rule."""
        norms = np.sqrt(np.bincount(self.blocks, (self.linear**2).sum(axis=1)))
        return norms[self.blocks] / self.strengths

    def relaxed_path(
        self, alphas: np.ndarray, singled_out: np.ndarray, max_features: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the terms ever in use, and their coefficients as alphas by terms by contrasts.

        At each penalty, the terms of the lasso's solution and those singled out are refitted by
        least squares, keeping a tenth of the lasso's shrinkage of the former. The path is short if
        the rule would grow too long.
        """
        used, lasso = self._lasso_path(alphas, singled_out, max_features)
        blocks, is_free = self.blocks[used], singled_out[used]
        in_use = np.zeros((len(lasso), self.blocks[-1] + 1), dtype=bool)
        steps, terms = np.nonzero(lasso.any(axis=2))
        in_use[steps, blocks[terms]] = True
        entry = np.where(in_use.any(axis=0), in_use.argmax(axis=0), len(in_use))[blocks]
        in_use[:, blocks[is_free]] = True
        supports = in_use[:, blocks]
        if max_features is not None:
            ranking = np.lexsort((-self.pull()[used], entry))
            for support in supports:
                _cap_inputs(support, ranking, self.design.inputs[used], max_features)

        columns, linear = self.X[:, used].astype(float), self.linear[used]
        gram = columns.T @ columns
        shrinkage = (linear - gram @ lasso) * ~is_free[:, None]
        systems = gram * (supports[:, :, None] & supports[:, None, :]) + _JITTER * np.eye(len(used))
        sides = (linear - _RELAXATION * shrinkage) * supports[:, :, None]
        return used, np.linalg.solve(systems, sides)

    def _lasso_path(
        self, alphas: np.ndarray, singled_out: np.ndarray, max_features: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the blocks' terms that enter or are singled out, and their coefficients."""
        problem = Problem(
            losses.Discriminant(self.linear),
            _penalty(self.strengths, self.blocks, self.design.nominal),
            alphas,
            standardize=False,
            max_support=min(max(_MOST_TERMS, max_features or 0), len(self.design) // 2),
        )
        path = solve_paths(self.X, [problem], tol=_TOLERANCE)[0].within_max_support()
        coefs = np.zeros((max(len(path.alphas), 1), *self.linear.shape))
        coefs[: len(path.alphas)] = path.coefs.toarray().reshape(-1, *self.linear.shape)
        wanted = np.bincount(self.blocks, coefs.any(axis=(0, 2)) | singled_out) > 0
        used = np.flatnonzero(wanted[self.blocks] & np.isfinite(self.strengths))
        return used, coefs[:, used]

    def predict(self, design: Design, used: np.ndarray, coefs: np.ndarray) -> np.ndarray:
        """Return alphas by rows by contrasts."""
        return self.level + (self.scaling.apply(design, terms=used) - self.shift[used]) @ coefs


def _moments(
    design: Design, scaling: Scaling, shares: np.ndarray, deviations: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a root of the terms' covariance, their means, and their covariance with targets."""
    n_terms, roots = design.n_terms, np.sqrt(shares)
    weights = np.column_stack([shares, deviations * shares[:, None]])
    sums = np.zeros((n_terms, weights.shape[1]))
    if n_terms <= min(_MOST_COMPRESSED, len(design)):
        gram = 1e-10 * np.eye(n_terms)
        for rows in design.chunks():
            block = scaling.apply(design, rows)
            sums += block.T @ weights[rows]
            block *= roots[rows, None]
            gram += block.T @ block
        return (
            np.linalg.cholesky(gram - np.outer(sums[:, 0], sums[:, 0])).T,
            sums[:, 0],
            sums[:, 1:],
        )
    X = np.empty((n_terms, len(design)), np.float32)
    for part, strip in design.centred_strips(scaling.centre):
        strip *= scaling.factor[part, None]
        sums[part] = np.dot(strip, weights)
        strip -= sums[part, :1]
        np.multiply(strip, roots, out=X[part])
    return X.T, sums[:, 0], sums[:, 1:]


def _blocks(design: Design, scaling: Scaling) -> tuple[np.ndarray, np.ndarray]:
    """Number the sets of terms that enter together, and give each term its set's penalty."""
    nominal, blocks = design.nominal, design.families(design.nominal)
    strengths = np.where(nominal, 2 * np.sqrt(np.bincount(blocks, scaling.spread**2))[blocks], 1.0)
    return blocks, np.where(scaling.factor > 0, strengths, np.inf)


def _penalty(strengths: np.ndarray, blocks: np.ndarray, nominal: np.ndarray) -> Penalty:
    grouped = nominal & np.isfinite(strengths)
    if not grouped.any():
        return Penalty(l1=strengths)
    starts = np.append(True, ~(grouped[1:] & grouped[:-1]) | (blocks[1:] != blocks[:-1]))
    groups, on_norms = starts.cumsum() - 1, np.where(grouped, strengths, 0.0)[starts]
    return Penalty(l1=np.where(grouped, 0.0, strengths), groups=groups, group=on_norms)


def _cap_inputs(support: np.ndarray, ranking: np.ndarray, inputs: np.ndarray, cap: int) -> None:
    """Drop from ``support`` the terms, last in ``ranking``, that need more inputs than the cap."""
    kept: set[int] = set()
    for term in ranking[support[ranking]]:
        wanted = kept | set(inputs[term].tolist())
        if len(wanted) <= cap:
            kept = wanted
        else:
            support[term] = False


def learn_relaxed(
    design: Design,
    scaling: Scaling,
    study: Study,
    scores: Scores,
    splits: list[Split],
    singled_out: np.ndarray,
    alpha: float | None,
    max_features: int | None,
) -> LinearRule:
    """Fit the rule at ``alpha``, or else at the penalty that cross-validation chooses.

    Orthonormal contrasts under a penalty on each term's norm treat all the arms alike, so that no
    choice of a control arm can change the rule.
    """
    basis, weights = contrast_basis(study.n_arms), scores.weights
    targets = scores.targets @ basis
    unit = np.average(np.linalg.norm(targets, axis=1), weights=weights) or 1.0
    targets /= unit
    # Built again below, so that a wide design is not held in memory beside each fold's.
    largest = Regression(design, scaling, targets, weights).pull().max(initial=0.0)
    if largest < 1e-10:
        level = np.average(targets, axis=0, weights=weights)
        return LinearRule.constant(unit * basis @ level, scaling.centre, alpha or 0.0)

    alphas = largest * GRID
    if alpha is not None:
        alphas = np.append(alphas[alphas > alpha], alpha)
    else:
        held_out = [
            _held_out_losses(design, targets, weights, split, alphas, flags, max_features)
            for split, flags in zip(splits, singled_out, strict=True)
        ]
        alphas = alphas[: within_one_error(pool(held_out, splits), study) + 1]
    whole = Regression(design, scaling, targets, weights)
    used, path = whole.relaxed_path(alphas, singled_out.mean(axis=0) > 0.5, max_features)
    coefs = np.zeros((design.n_terms, study.n_arms))
    coefs[used] = unit * (path[-1] * scaling.factor[used, None]) @ basis.T
    intercepts = unit * basis @ (whole.level - whole.shift[used] @ path[-1])
    return LinearRule.of(intercepts, coefs, scaling.centre, float(alphas[len(path) - 1]))


def _held_out_losses(
    design: Design,
    targets: np.ndarray,
    weights: np.ndarray,
    split: Split,
    alphas: np.ndarray,
    singled_out: np.ndarray,
    max_features: int | None,
) -> np.ndarray:
    train, test = split.train, split.test
    regression = Regression(design.take(train), split.scaling, targets[train], weights[train])
    path = regression.relaxed_path(alphas, singled_out, max_features)
    errors = targets[test] - regression.predict(design.take(test), *path)
    return np.einsum("aik,aik->ia", errors, errors) * weights[test, None]


def pool(held_out: list[np.ndarray], splits: list[Split]) -> np.ndarray:
    """Stack the folds' losses as rows by the alphas that every fold reached."""
    reached = min(part.shape[1] for part in held_out)
    pooled = np.empty((sum(map(len, held_out)), reached))
    for split, part in zip(splits, held_out, strict=True):
        pooled[split.test] = part[:, :reached]
    return pooled


def within_one_error(row_losses: np.ndarray, study: Study) -> int:
    """Return the first column whose loss is within one paired standard error of the least."""
    best = row_losses.sum(axis=0).argmin()
    row_losses -= row_losses[:, [best]]
    excess = row_losses.sum(axis=0)
    row_losses -= excess / len(study)
    units = study.by_cluster(row_losses)
    return int(np.argmax(excess <= np.sqrt(np.einsum("ij,ij->j", units, units))))
