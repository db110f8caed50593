"""Simulated genotypes and traits whose canonical pair in each diagnosis is known exactly."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from parsimo.data.genotypes import MISSING, Genotypes
from parsimo.datasets.draws import autoregressive
from parsimo.engine.arrays import Floats, Ints
from parsimo.errors import InputError

_BLOCK, _CAUSAL = 10, np.arange(2, 7)  # The SNPs of a linkage block, and those of them that act
_TRAIT_SET = 4
_LINKAGE, _TRAIT_CORRELATION = 0.8, 0.5
_CHROMOSOMES = 22
_CALLS_AT_ONCE = 2**22  # It orders the random draws, so it is part of what a seed means.


class AssociationCohort(NamedTuple):
    """A simulated cohort, and the truth behind it.

    Attributes
    ----------
    X : Genotypes
        ``X.read()`` gives the int8 array.
    y : DataFrame
        The traits, then ``diagnosis``: A, B, C and so on.
    x_weights, y_weights : ndarray of shape (n_features, C) and (n_traits, C)
        Each diagnosis's true canonical weights.
    decoys : ndarray of shape (C, 10)
        SNPs that are commoner in one diagnosis, and go with no trait inside any.
    population : ndarray
        Each person's ancestry, 0 or 1.
    """

    X: Genotypes
    y: pd.DataFrame
    x_weights: Floats
    y_weights: Floats
    decoys: Ints
    population: Ints


def make_association(
    n_samples: int = 600,
    n_features: int = 1000,
    n_traits: int = 100,
    *,
    correlation: float | Sequence[float] = 0.8,
    shares: Sequence[float] = (1, 1, 1),
    shift: float = 1.0,
    stratification: float = 0.0,
    common_factor: float = 0.0,
    missing: float = 0.0,
    random_state: int | None = 0,
) -> AssociationCohort:
    """Simulate diagnoses that share 5 SNPs and 4 traits, and have as many of their own.

    SNPs come in linked blocks of 10, and traits ``k`` apart correlate ``0.5 ** k``. People are
    independent, so any rows can serve as a held-out set.

    Parameters
    ----------
    n_samples, n_features, n_traits : int
        The numbers of people, SNPs and traits.
    correlation : float or one for each diagnosis, default=0.8
        The canonical correlation; 0 for no association.
    shares : sequence of float, default=(1, 1, 1)
        The relative sizes of the diagnoses.
    shift : float, default=1.0
        What a diagnosis adds to its own traits.
    stratification : float, default=0.0
        From 0 to 1: how far two ancestries differ in all allele frequencies and trait means.
    common_factor : float, default=0.0
        The standard deviation of noise that is added to all of a person's traits alike.
    missing : float, default=0.0
        The share of calls, and of trait values, that are missing.
    random_state : int or None, default=0
    """
    n_groups = len(shares)
    _check_sizes(n_features, n_traits, n_groups)
    strengths = np.asarray(correlation, dtype=float)
    if strengths.shape not in ((), (n_groups,)) or not np.all(np.abs(strengths) <= 1):
        raise InputError(f"correlation must be one number from -1 to 1, or {n_groups} of them.")
    rng = np.random.default_rng(random_state)
    labels = rng.choice(n_groups, n_samples, p=np.divide(shares, np.sum(shares)))
    population = rng.integers(2, size=n_samples)
    blocks = rng.choice(n_features // _BLOCK, 2 * n_groups + 1, replace=False)
    calls = _genotypes(rng, n_features, population, stratification, labels, blocks[-n_groups:])
    sets = _TRAIT_SET * rng.choice(n_traits // _TRAIT_SET, n_groups + 1, replace=False)
    traits = autoregressive(rng, n_samples, n_traits, _TRAIT_CORRELATION)

    u, v = np.zeros((n_features, n_groups)), np.zeros((n_traits, n_groups))
    for c, strength in enumerate(np.broadcast_to(strengths, n_groups)):
        snps = np.add.outer(_BLOCK * blocks[[0, c + 1]], _CAUSAL).ravel()
        linked = np.add.outer(sets[[0, c + 1]], np.arange(_TRAIT_SET)).ravel()
        rows = labels == c
        u[snps, c], v[linked, c] = _link(rng, calls[:, snps], traits, rows, linked, strength)
        traits[np.ix_(rows, linked[_TRAIT_SET:])] += shift
    traits += stratification * np.outer(population, rng.standard_normal(n_traits))
    traits += common_factor * rng.standard_normal((n_samples, 1))
    if missing:
        traits[rng.random(traits.shape) < missing] = np.nan
        for part in _runs(n_features, n_samples):
            calls[:, part][rng.random(calls[:, part].shape) < missing] = MISSING

    ids = pd.Index([f"P{i + 1:04d}" for i in range(n_samples)], name="id")
    y = pd.DataFrame(traits, ids, [f"trait{k + 1}" for k in range(n_traits)])
    y["diagnosis"] = np.array([chr(ord("A") + c) for c in range(n_groups)])[labels]
    decoys = np.add.outer(_BLOCK * blocks[-n_groups:], np.arange(_BLOCK))
    X = Genotypes(calls, ids, _variants(n_features))
    return AssociationCohort(X, y, u, v, decoys, population)


def write_plink(genotypes: Genotypes, path: Path) -> None:
    """Write simulated genotypes as a .bed file, with its .bim and .fam."""
    from bed_reader import to_bed

    variants = genotypes.variants
    properties = {
        "iid": genotypes.index,
        "sid": variants.index,
        "chromosome": variants["chromosome"],
        "bp_position": variants["position"],
        "allele_1": variants["allele"],
        "allele_2": variants["other_allele"],
    }
    to_bed(path, genotypes.read(), {name: list(values) for name, values in properties.items()})


def demo_files(folder: Path) -> list[str]:
    """Write PLINK files and phenotypes, and return the arguments that analyse them."""
    cohort = make_association(600, 1100, 24, correlation=(0.8, 0.8, 0.0), missing=0.005)
    bed, samples = folder / "genotypes.bed", folder / "phenotypes.csv"
    write_plink(cohort.X, bed)
    ages = np.random.default_rng(0).integers(55, 86, len(cohort.y))
    table = cohort.y.assign(age=ages).replace(
        {"diagnosis": {"A": "AD", "B": "MCI", "C": "control"}}
    )
    table.iloc[:, :-2] -= 0.03 * (ages[:, None] - 70)
    table.round(3).to_csv(samples)
    files = ["--samples", str(samples), "--block", f"snps={bed}"]
    return [*files, "--diagnosis", "diagnosis", "--covariates", "age"]


def _check_sizes(n_features: int, n_traits: int, n_groups: int) -> None:
    fewest = _BLOCK * (2 * n_groups + 1), _TRAIT_SET * (n_groups + 1)
    if n_features < fewest[0] or n_traits < fewest[1]:
        raise InputError(
            f"{n_groups} diagnoses need at least {fewest[0]} features and {fewest[1]} traits."
        )


def _runs(n_items: int, calls_each: int) -> list[slice]:
    width = max(_CALLS_AT_ONCE // calls_each, 1)
    return [slice(start, start + width) for start in range(0, n_items, width)]


def _genotypes(
    rng: np.random.Generator,
    n_features: int,
    population: Ints,
    stratification: float,
    labels: Ints,
    decoys: Ints,
) -> NDArray[np.int8]:
    """Add up two haplotypes, along which each SNP copies the last or is drawn afresh."""
    n_blocks, n_people = -(-n_features // _BLOCK), len(labels)
    centres = rng.uniform(0.15, 0.5, (n_blocks, 1))
    by_ancestry = centres + stratification * rng.uniform(-0.14, 0.14, (n_blocks, 1)) * [-1, 1]
    cuts, copies = (256 * by_ancestry).astype(np.uint8), np.uint8(256 * _LINKAGE)
    calls = np.zeros((n_blocks, _BLOCK, n_people), np.int8)
    for part in _runs(n_blocks, n_people * _BLOCK):
        frequency = cuts[part].take(population, axis=1)
        for c, block in enumerate(decoys - part.start):
            if 0 <= block < len(frequency):
                frequency[block, labels == c] += np.uint8(0.3 * 256)
        low = (frequency * (1 - _LINKAGE)).round().astype(np.uint8)
        for _ in range(2):
            cut = frequency
            for k in range(_BLOCK):
                allele = np.frombuffer(rng.bytes(cut.size), np.uint8).reshape(cut.shape) < cut
                calls[part, k] += allele
                cut = low + copies * allele
    return calls.reshape(-1, n_people)[:n_features].T


def _link(
    rng: np.random.Generator,
    snps: NDArray[np.int8],
    traits: Floats,
    rows: NDArray[np.bool_],
    linked: Ints,
    strength: float,
) -> tuple[Floats, Floats]:
    """Replace the linked traits' score, on some rows, by one that correlates with the SNPs'."""
    u = 1 / np.maximum(snps.std(axis=0), 1e-3)
    u /= np.std(snps @ u)
    covariances = _TRAIT_CORRELATION ** np.abs(
        np.subtract.outer(np.arange(traits.shape[1]), linked)
    )
    v = np.full(len(linked), covariances[linked].sum() ** -0.5)
    genetic = (snps - snps.mean(axis=0))[rows] @ u
    wanted = strength * genetic + np.sqrt(1 - strength**2) * rng.standard_normal(len(genetic))
    traits[rows] += np.outer(wanted - traits[:, linked][rows] @ v, covariances @ v)
    return (u, v) if strength else (0 * u, 0 * v)


def _variants(n_features: int) -> pd.DataFrame:
    order = np.arange(n_features)
    chromosomes = order // _BLOCK * _CHROMOSOMES // -(-n_features // _BLOCK)
    names = [str(number + 1) for number in range(_CHROMOSOMES)]
    return pd.DataFrame(
        {
            "chromosome": pd.Categorical.from_codes(chromosomes, names),
            "position": 2000 * (1 + order - np.searchsorted(chromosomes, chromosomes)),
            "allele": pd.Categorical.from_codes(order % 2, ["A", "C"]),
            "other_allele": pd.Categorical.from_codes(order % 2, ["G", "T"]),
        },
        index=pd.Index([f"snp{j + 1}" for j in order], name="name"),
    )
