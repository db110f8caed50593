"""``parsimo classify``."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from parsimo.cli.options import Columns, JobOptions
from parsimo.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def classify(
    *,
    options: JobOptions,
    outcome: str,
    covariates: Columns = (),
    priors: str | None = None,
    feature_groups: Path | None = None,
    alpha: float | None = None,
    group_ratio: float | None = None,
    shrinkage: float | None = None,
    method: Literal["shrunk", "published"] = "shrunk",
    robust: Literal["auto", "yes", "no"] = "auto",
    complete_cases: bool = False,
) -> None:
    """Find the markers, across assays, that tell the diagnoses apart.

    Parameters
    ----------
    outcome
        The column of --samples that holds each person's class.
    covariates
        Columns of --samples that may be selected alongside the blocks' features.
    priors
        How common the classes are where the model will be used, as "case=0.1,control=0.9" or
        "equal". By default, as in the samples.
    feature_groups
        A table with a feature (block__feature) and its group, such as a gene, on each row. By
        default, features of one name in different blocks form a group.
    alpha
        The strength of the penalty. Tuned by default.
    group_ratio
        The penalty's share on groups, from 0 to 1. Tuned by default.
    shrinkage
        How far correlations are shrunk, above 0 and up to 1. Tuned by default.
    method
        "published" is the estimator of Li and Li (2018), unshrunk and for two classes.
    robust
        Whether to guard against heavy tails.
    complete_cases
        Train only on the people who have no gap.
    """
    from parsimo.cli.runner import read_cohort, run_job
    from parsimo.models.lda import IntegrativeLDA

    cohort = read_cohort(options, outcomes=[outcome], predictors=covariates or None)
    labels = cohort.labels(outcome)
    model = IntegrativeLDA(
        groups=None if feature_groups is None else _read_groups(feature_groups, cohort.X.columns),
        alpha=alpha,
        group_ratio=group_ratio,
        shrinkage=shrinkage,
        priors=priors if priors in (None, "equal") else _parse_priors(str(priors), labels),
        method=method,
        robust={"auto": None, "yes": True, "no": False}[robust],
        missing="complete" if complete_cases else "all",
    )
    run_job("classify", options, cohort, model, labels)


def predictions(model: Any, cohort: Any) -> pd.DataFrame:
    """Give each person's class, the probability of each class, and the discriminant scores."""
    import pandas as pd

    chances, scores = model.predict_proba(cohort.X), model.transform(cohort.X)
    return pd.DataFrame(
        {
            "prediction": model.classes_[chances.argmax(axis=1)],
            **{f"probability_{c}": p for c, p in zip(model.classes_, chances.T, strict=True)},
            **{f"score_{number}": score for number, score in enumerate(scores.T, start=1)},
        }
    )


def _parse_priors(text: str, labels: pd.Series) -> dict[Any, float]:
    from parsimo.data.ids import as_text

    classes = {as_text(label): label for label in labels.unique().tolist()}
    try:
        pairs = [pair.rsplit("=", 1) for pair in text.split(",")]
        return {classes.get(name.strip(), name.strip()): float(share) for name, share in pairs}
    except ValueError:
        raise InputError(
            f"--priors must be 'equal' or look like 'case=0.1,control=0.9', not {text!r}."
        ) from None


def _read_groups(path: Path, columns: pd.Index) -> list[Any]:
    """Read a group for each column. The file may cover features that the data lack."""
    from parsimo.data.names import examples
    from parsimo.io.tables import read_table
    from parsimo.tuning.isolation import muted

    with muted():  # That the first column serves as the index is no news.
        table = read_table(path, features_in_rows=False)
    if table.shape[1] != 1:
        raise InputError(f"{path} must have two columns under a header: a feature and its group.")
    groups = table.iloc[:, 0].astype(object).reindex(columns)
    if groups.isna().all():
        raise InputError(
            f"{path} names none of the features. It has {examples(table.index, 3)}, and the data "
            f"have {examples(columns, 3)}."
        )
    return groups.where(groups.notna(), None).tolist()
