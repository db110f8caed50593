"""Slow, obvious versions of what the treatment rule computes. They share no code with it."""

import numpy as np
import pandas as pd


def indicators(X: pd.DataFrame) -> dict[str, tuple[str, np.ndarray]]:
    """Return each covariate's kind and columns: one for each level, or itself over its unit."""
    blocks = {}
    for name, column in X.items():
        if column.dtype == "category":
            kind = "ordinal" if column.cat.ordered else "nominal"
            blocks[name] = kind, pd.get_dummies(column).to_numpy(float)
        else:
            unit = 1 if column.nunique() == 2 else 2 * column.std(ddof=0)
            blocks[name] = "single", column.to_numpy(float)[:, None] / unit
    return blocks


def published_scores(X: pd.DataFrame, signed: np.ndarray, alpha: float) -> np.ndarray:
    """Minimise the outcome-weighted logistic loss under the lasso, fused and group penalties."""
    import cvxpy as cp

    scores, penalty = cp.Variable(), 0
    for kind, columns in indicators(X).values():
        columns = columns if kind == "single" else columns[:, 1:]
        coef = cp.Variable(columns.shape[1])
        scores, penalty = scores + columns @ coef, penalty + cp.norm1(coef)
        if kind == "ordinal":
            penalty += cp.norm1(cp.diff(coef))
        elif kind == "nominal":
            penalty += np.sqrt(coef.size) * cp.norm2(coef)
    weights = np.abs(signed) / np.abs(signed).sum()
    loss = weights @ cp.logistic(cp.multiply(-np.sign(signed), scores))
    cp.Problem(cp.Minimize(100 * (loss + alpha * penalty))).solve(cp.CLARABEL)
    return scores.value


def relaxed_scores(X: pd.DataFrame, scores: np.ndarray, alpha: float) -> np.ndarray:
    """Regress each arm's score, less the arms' mean; then move 90% towards a plain refit."""
    import cvxpy as cp

    targets = scores - scores.mean(axis=1, keepdims=True)
    unit = np.linalg.norm(targets, axis=1).mean()

    def solve(strength: float, dropped: list[int]) -> tuple[np.ndarray, list[int]]:
        fitted, parts = np.ones((len(X), 1)) @ cp.Variable((1, scores.shape[1])), []
        for kind, columns in indicators(X).values():
            coef = cp.Variable((columns.shape[1], scores.shape[1]))
            fitted += columns @ coef
            if kind == "ordinal":
                parts += [(1, coef[k] - coef[k - 1]) for k in range(1, columns.shape[1])]
            else:
                parts.append((2 * np.sqrt(columns.var(0).sum()) if kind == "nominal" else 1, coef))
        penalty = sum(weight * cp.norm2(cp.vec(part, order="C")) for weight, part in parts)
        loss = cp.sum_squares(targets / unit - fitted) / (2 * len(X))
        zeros = [parts[k][1] == 0 for k in dropped]
        cp.Problem(cp.Minimize(loss + strength * penalty), zeros).solve(cp.CLARABEL)
        return fitted.value, [k for k, (_, p) in enumerate(parts) if np.abs(p.value).max() < 1e-5]

    lasso, dropped = solve(alpha, [])
    return unit * (0.1 * lasso + 0.9 * solve(0.0, dropped)[0])


def multiplier_pvalue(terms: np.ndarray, contrasts: np.ndarray, n_draws: int = 20_000) -> float:
    """Test the largest covariance with one Gaussian multiplier for each person."""
    terms, contrasts = terms - terms.mean(axis=0), contrasts - contrasts.mean(axis=0)
    parts = np.hstack([terms * contrast[:, None] for contrast in contrasts.T])
    parts /= np.linalg.norm(parts, axis=0)
    draws = np.random.default_rng(1).normal(size=(n_draws, len(parts))) @ parts
    return float(np.mean(np.abs(draws).max(axis=1) >= np.abs(parts.sum(axis=0)).max()))
