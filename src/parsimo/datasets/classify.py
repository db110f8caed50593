"""Simulated cohorts for classification, and the files of the demo."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import linalg, sparse, special
from scipy.sparse.linalg import LinearOperator, cg

from parsimo.checks import check_choice, check_number
from parsimo.errors import InputError

# The correlation between one feature's values in two blocks. It reproduces the Bayes errors that
# Li and Li (2018) print, which uncorrelated blocks do not.
_ACROSS_BLOCKS = 0.1
_BAND = (1.0, 0.2, 0.1)
_N_SIGNALS = 5
_DESIGNS = ("banded", "shared_factor", "partial_b", "partial_c")


@dataclass(frozen=True)
class SimulatedClasses:
    """A simulated cohort of two classes, with the truth behind it.

    Attributes
    ----------
    X : DataFrame of shape (n_samples, n_columns)
        Columns are named ``block__feature``. A lost block is NaN.
    y : Series of shape (n_samples,)
        Class 0 is centred at zero, and class 1 at ``difference``.
    coef, difference : ndarray of shape (n_columns,)
        The best discriminant, and the gap between the class means.
    root : sparse array
        The noise has the scale matrix ``root @ root.T``.
    df : float or None
        The degrees of freedom of the noise, if it is not normal.
    """

    X: pd.DataFrame
    y: pd.Series
    coef: np.ndarray
    difference: np.ndarray
    root: sparse.sparray
    df: float | None

    @property
    def bayes_error(self) -> float:
        """The least error that any rule can make, on classes of equal size."""
        return self.error_rate(self.coef, -self.coef @ self.difference / 2)

    def error_rate(self, coef: np.ndarray, intercept: float | np.ndarray) -> float:
        """Return the exact error of ``x @ coef + intercept > 0`` on complete, balanced samples."""
        coef = np.ravel(coef)
        spread = np.linalg.norm(self.root.T @ coef)
        if spread == 0:
            return 0.5
        margins = np.r_[intercept, -(self.difference @ coef + intercept)] / spread
        missed = special.ndtr(margins) if self.df is None else special.stdtr(self.df, margins)
        return float(missed.mean())


def make_classes(
    n_samples: int = 50,
    n_features: int = 100,
    n_blocks: int = 3,
    *,
    design: str = "banded",
    effect: float = 0.8,
    keep: float = 1.0,
    df: float | None = None,
    missing: float = 0.0,
    random_state: int | np.random.Generator | None = 0,
) -> SimulatedClasses:
    """Simulate two classes of equal size, measured in several blocks.

    The defaults give Example A of Li and Li (2018); ``df=3`` gives their Example D, and
    ``missing=0.25`` their Example E.

    Parameters
    ----------
    n_samples, n_features, n_blocks : int
        ``n_features`` counts the columns of each block.
    design : {"banded", "shared_factor", "partial_b", "partial_c"}
        In ``"banded"``, neighbouring features are correlated, and the first five of each block
        have the coefficient ``effect``. In ``"shared_factor"``, half of all variance comes from
        one nuisance factor, and those features' means differ by ``effect``. The last two are
        Examples B and C: three partly aligned blocks, with effects of their own.
    effect : float
    keep : float
        The chance that each effect is present.
    df : float, optional
        Draw the noise from a multivariate t distribution with these degrees of freedom.
    missing : float
        The chance that a sample lacks a block.
    random_state : int, Generator or None

    Returns
    -------
    SimulatedClasses
    """
    _check_design(design, n_features, n_blocks, keep)
    rng = np.random.default_rng(random_state)
    if design.startswith("partial"):
        root, effects, features = _partly_aligned(design, n_features)
    else:
        root = _banded_root(n_features, n_blocks)
        features = np.tile(np.arange(n_features), n_blocks)
        effects = effect * (features < _N_SIGNALS)
    coef = effects * (rng.random(len(effects)) < keep)
    while effects.any() and not coef.any():
        coef = effects * (rng.random(len(effects)) < keep)
    if design == "shared_factor":
        root = sparse.hstack([root, np.ones((len(effects), 1))], format="csr") / np.sqrt(2)
        covariance = LinearOperator((len(coef), len(coef)), lambda v: root @ (root.T @ v))
        coef = cg(covariance, coef, rtol=1e-12)[0]
    difference = root @ (root.T @ coef)

    values = (root @ rng.standard_normal((root.shape[1], n_samples))).T
    if df is not None:
        values /= np.sqrt(rng.chisquare(df, (n_samples, 1)) / df)
    labels = np.arange(n_samples) % 2
    values[labels == 1] += difference
    blocks = np.repeat(np.arange(n_blocks), n_features)
    values[(rng.random((n_samples, n_blocks)) < missing)[:, blocks]] = np.nan

    ids = pd.Index([f"s{i + 1}" for i in range(n_samples)], name="id")
    names = [f"block{b + 1}__g{g + 1}" for b, g in zip(blocks, features, strict=True)]
    X, y = pd.DataFrame(values, ids, names), pd.Series(labels, ids, name="label")
    return SimulatedClasses(X, y, coef, difference, root, df)


def _check_design(design: str, n_features: int, n_blocks: int, keep: float) -> None:
    check_choice("design", design, _DESIGNS)
    if design.startswith("partial") and (n_blocks != 3 or n_features % 5):
        raise InputError(f"The design {design!r} needs 3 blocks and a multiple of 5 features.")
    check_number("keep", keep, above=0, most=1)


def _banded_root(n_features: int, n_blocks: int) -> sparse.sparray:
    bands = linalg.cholesky_banded(np.outer(_BAND, np.ones(n_features)), lower=True)
    within = sparse.dia_array((bands, -np.arange(len(_BAND))), shape=(n_features, n_features))
    across = np.linalg.cholesky((1 - _ACROSS_BLOCKS) * np.eye(n_blocks) + _ACROSS_BLOCKS)
    return sparse.kron(across, within, format="csr")


def _partly_aligned(design: str, n_features: int) -> tuple[sparse.sparray, np.ndarray, np.ndarray]:
    """Cut each block into fifths: one in all three blocks, two in two, and two of its own."""
    sizes, signals = {
        "partial_b": ([0.3, 0.3, 0.3], [2, 2, 2, 4, 0]),
        "partial_c": ([0.2, -0.3, 0.1], [5, 5, 5, 1, 0]),
    }[design]
    length = n_features // 5
    fifth, place = np.divmod(np.arange(n_features), length)
    shared = np.array([[0, 1, 2, 4, 5], [0, 1, 3, 6, 7], [0, 2, 3, 8, 9]])
    effects = np.outer(sizes, place < np.take(signals, fifth)).ravel()
    root = np.linalg.cholesky(linalg.toeplitz(0.8 ** np.arange(3 * n_features)))
    return sparse.csr_array(root), effects, (shared[:, fifth] * length + place).ravel()


def load_wisconsin() -> tuple[dict[str, pd.DataFrame], pd.Series]:
    """Return scikit-learn's copy of the Wisconsin breast cancer table, as three aligned blocks.

    Ten features of the cell nuclei in 569 biopsies are each given as their mean, their standard
    error and their worst value. The data are by Wolberg, Mangasarian and Street (1995), from the
    UCI Machine Learning Repository.

    Returns
    -------
    blocks : dict of DataFrame
        ``"mean"``, ``"error"`` and ``"worst"``, ready for `parsimo.join_blocks`.
    diagnosis : Series
        ``"malignant"`` or ``"benign"``.
    """
    from sklearn.datasets import load_breast_cancer

    data = load_breast_cancer()
    ids = pd.Index([f"biopsy{i + 1}" for i in range(len(data.target))], name="id")
    features = [name.removeprefix("mean ").replace(" ", "_") for name in data.feature_names[:10]]
    parts = zip(("mean", "error", "worst"), np.hsplit(data.data, 3), strict=True)
    blocks = {name: pd.DataFrame(values, ids, features) for name, values in parts}
    return blocks, pd.Series(data.target_names[data.target], ids, name="diagnosis")


def demo_files(folder: Path) -> list[str]:
    """Write the Wisconsin blocks to ``folder``, and return the arguments that classify them."""
    blocks, diagnosis = load_wisconsin()
    diagnosis.to_csv(folder / "labels.csv")
    arguments = ["--samples", str(folder / "labels.csv"), "--outcome", "diagnosis"]
    for name, block in blocks.items():
        block.to_csv(folder / f"{name}.csv")
        arguments += ["--block", f"{name}={folder / f'{name}.csv'}"]
    return arguments
