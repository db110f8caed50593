"""Selection consistency: does the set of genes become the true one as the cohort grows?"""

import argparse
import warnings

import numpy as np

import parsimo as pm
from benchmarks.common.tables import markdown_table
from benchmarks.survival.study import LOSSES, fit, mean_and_error, true_and_false
from parsimo.datasets.survival import make_survival

SIZES = (100, 200, 800, 3200)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=20)
    draws = parser.parse_args().draws
    warnings.simplefilter("ignore", pm.ParsimoWarning)
    rows = []
    for name, loss in reversed(LOSSES.items()):
        for size in SIZES:
            results = []
            for seed in range(draws):
                cohort = make_survival(size, random_state=seed)
                model, truth = fit(cohort, loss=loss), cohort.coef.to_numpy()
                coef = model.coef_[len(cohort.clinical) :]
                is_exact = np.array_equal(np.sign(coef), np.sign(truth))
                results.append(
                    [*true_and_false(model, cohort), is_exact, np.linalg.norm(coef - truth)]
                )
            rows.append(
                [name, size, *(mean_and_error(column, 2) for column in np.transpose(results))]
            )
    header = ["Setting", "n", "True genes of 6", "False genes of 194", "All signs right", "Error"]
    print(markdown_table(header, rows))


if __name__ == "__main__":
    main()
