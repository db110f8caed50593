import numpy as np
import pandas as pd


def blocks(n=60, p=8, classes=("case", "control"), shift=2.0, seed=0):
    """Two blocks, in which feature k of `rna` and of `protein` marks class k."""
    rng = np.random.default_rng(seed)
    codes = np.arange(n) % len(classes)
    values = rng.normal(size=(n, 2 * p))
    values[np.arange(n), codes] += shift
    values[np.arange(n), p + codes] += shift / 2
    ids = pd.Index([f"s{i:03}" for i in range(n)], name="id")
    columns = [f"{block}__g{j}" for block in ("rna", "protein") for j in range(p)]
    return pd.DataFrame(values, ids, columns), pd.Series(np.array(classes)[codes], ids)
