"""A small study that suits all five jobs, and a way to run the command line on it."""

from pathlib import Path

import numpy as np
import pandas as pd

JOBS = {
    "classify": "--outcome diagnosis",
    "survival": "--time time --event event --clinical age,site",
    "subgroups": "--outcome response --treatment arm --covariates age,site --randomised",
    "associate": "--diagnosis diagnosis --traits response,level --covariates age --permutations 99",
    "regress": "--outcome level --predictors age,site",
}


def simulate(n: int = 90, seed: int = 0) -> dict[str, pd.DataFrame]:
    """A sample sheet and two blocks. Only the first feature of each block matters."""
    rng = np.random.default_rng(seed)
    ids = pd.Index([f"{k:03d}" for k in range(n)], name="id")
    rna = pd.DataFrame(rng.normal(size=(n, 5)), ids, ["TP53", "ESR1", "MYC", "EGFR", "KRAS"])
    protein = pd.DataFrame(rng.normal(size=(n, 3)), ids, ["AKT", "TP53", "ERK"])
    signal, arm = rna["TP53"] + protein["AKT"], np.arange(n) % 2
    noise = 0.4 * rng.normal(size=(4, n))
    samples = pd.DataFrame(
        {
            "diagnosis": np.where(signal + noise[0] > 0, "case", "control"),
            "time": np.exp(2 - signal / 2 + noise[1]),
            "event": (np.arange(n) % 3 > 0).astype(int),
            "arm": np.where(arm, "drug", "placebo"),
            "response": 2 * (2 * arm - 1) * rna["TP53"] + noise[2],
            "level": signal + noise[3],
            "age": rng.integers(30, 80, n),
            "site": rng.choice(["Leeds", "Liège", "York"], n),
        },
        ids,
    )
    return {"samples": samples.round(3), "rna": rna.round(3), "protein": protein.round(3)}


def write(tables: dict[str, pd.DataFrame], folder: Path) -> list[str]:
    """Write the tables as CSV, and return the options that name them."""
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv")
    return file_options(folder, list(tables))


def file_options(folder: Path, names: list[str]) -> list[str]:
    """The options that name the CSV files of a folder."""
    settings = {name: f"--block={name}=" for name in names} | {"samples": "--samples="}
    return [f"{settings[name]}{folder / name}.csv" for name in names]
