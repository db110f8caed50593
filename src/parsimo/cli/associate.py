"""The command ``parsimo associate``."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from parsimo.cli.options import Columns, JobOptions
from parsimo.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from parsimo.io.cohort import Cohort

_Flag = Annotated[bool, Parameter(show_default=False)]


def associate(
    *,
    options: JobOptions,
    diagnosis: str | None = None,
    traits: Columns = (),
    trait_block: str | None = None,
    covariates: Columns = (),
    features: Columns = (),
    ancestry: int = 0,
    components: int = 1,
    autosomes: _Flag = False,
    complete_cases: _Flag = False,
    tune: _Flag = False,
    alpha: float | None = None,
    trait_alpha: float | None = None,
    pooling: Literal["within", "ova"] = "within",
    permutations: int = 9999,
) -> None:
    """Find the variants and traits that go together, in each diagnosis.

    Parameters
    ----------
    diagnosis
        The column that groups the people. Without it, everyone is one group.
    traits
        The sample sheet's columns of traits. By default all that have no other role.
    trait_block
        NAME=FILE: a table of traits, in place of the sample sheet's or beside those named.
    covariates
        Columns to adjust both sides for, such as age and sex.
    features
        Columns of the sample sheet to use as variants, beside or in place of a block.
    ancestry
        The number of principal components of the genotypes to adjust for.
    components
        The number of pairs of scores for each diagnosis.
    autosomes
        Leave out a PLINK file's sex chromosomes, mitochondria and unplaced variants.
    complete_cases
        Set aside people with a gap in any trait, instead of filling the gaps.
    tune
        Choose the penalties by 5-fold cross-validation, not by formula.
    alpha
        The strength of the penalty on the variants.
    trait_alpha
        The strength of the penalty on the traits.
    pooling
        Correlate within each diagnosis, or one versus all, as published.
    permutations
        The number of permutations in the test; 0 skips it.
    """
    from parsimo.cli.runner import read_cohort, run_job
    from parsimo.io.inputs import parse_blocks
    from parsimo.models.scca import MultiTaskSCCA

    if not (options.block or features):
        raise InputError("There are no variants. Add them with --block snps=FILE, or --features.")
    extra = [trait_block] if trait_block else []
    cohort = read_cohort(
        options,
        outcomes=[diagnosis] if diagnosis else [],
        predictors=features,
        others=[*traits, *covariates],
        genotypes=True,
        extra_blocks=extra,
    )
    label, adjusted = cohort.names([diagnosis] if diagnosis else []), cohort.names(covariates)
    named = cohort.names(traits)
    _refuse_two_roles([*label, *adjusted, *named, *cohort.predictors])
    if not (traits or trait_block):
        named = _unused_columns(cohort, options, [*label, *adjusted])

    blocks = list(parse_blocks(extra))
    known = _traits(cohort, named, blocks).notna()
    cohort = cohort.subset(known.any(axis=1), "with no trait")
    if complete_cases:
        cohort = cohort.subset(known.all(axis=1)[known.any(axis=1)], "with a gap in the traits")
    y = _traits(cohort, named, blocks)
    _refuse_two_roles([*y.columns, *label, *adjusted])
    y = y.join(cohort.frame(adjusted)).assign(**{name: cohort.labels(name) for name in label})
    estimator = MultiTaskSCCA(
        diagnosis=label[0] if label else None,
        covariates=adjusted or None,
        n_components=components,
        n_ancestry=ancestry,
        alpha=alpha,
        trait_alpha=trait_alpha,
        pooling=pooling,
        n_permutations=permutations,
        cv=5 if tune else None,
    )
    X = _autosomes(cohort) if autosomes else None
    run_job("associate", options, cohort, estimator, y, X, tables=_tables)


def predictions(model: Any, cohort: Cohort) -> pd.DataFrame:
    """Return each person's likeliest diagnosis, its chances and the scores.

    A model without diagnoses predicts the trait score by the feature score.
    """
    import pandas as pd

    from parsimo.assess.classify import probability_column

    layout = model.layout_
    if layout.names is None:
        raise InputError(
            "This model was fitted to traits without names, so the columns of a file cannot be "
            "matched to it. Refit it with a DataFrame as y, or predict in Python."
        )
    y = _phenotypes(cohort, layout.names[layout.traits], layout.names[layout.covariates])
    x_scores, y_scores = model.transform(cohort.X, y)
    columns = {"prediction": x_scores[:, 0]}
    if len(layout.diagnosis):
        chances = model.predict_proba(cohort.X, y)
        columns["prediction"] = model.classes_[chances.argmax(axis=1)]
        columns |= dict(zip(map(probability_column, model.classes_), chances.T, strict=True))
    for k, name in enumerate(model.get_feature_names_out()):
        columns |= {f"x_score_{name}": x_scores[:, k], f"y_score_{name}": y_scores[:, k]}
    table = pd.DataFrame(columns)
    missing = y.iloc[:, : len(layout.traits)].isna().sum(axis=1).to_numpy()
    return table.assign(traits_missing=missing)


def _phenotypes(cohort: Cohort, traits: Any, covariates: Any) -> pd.DataFrame:
    """Gather a model's traits from any block of traits, and the rest from the sample sheet."""
    import pandas as pd

    from parsimo.data.names import examples

    wanted, parts = pd.Index(traits), []
    for name in cohort.inputs.blocks.keys() - cohort.features.keys():
        parts.append(cohort.block(name).filter(wanted))
        wanted = wanted.difference(parts[-1].columns, sort=False)
    if absent := [name for name in [*wanted, *covariates] if not cohort.inputs.people.lookup(name)]:
        raise InputError(
            f"The model also needs these traits or covariates: {examples(absent)}. Give them as "
            "columns of --samples, empty where unknown; traits may come as --block NAME=FILE."
        )
    parts += [cohort.numbers(name).rename(name) for name in wanted]
    return pd.concat([*parts, cohort.frame(covariates)], axis=1)[[*traits, *covariates]]


def _traits(cohort: Cohort, columns: list[str], blocks: list[str]) -> pd.DataFrame:
    import pandas as pd

    if not (columns or blocks):
        raise InputError("There are no traits. Name them with --traits, or add --trait-block.")
    return pd.concat([*map(cohort.numbers, columns), *map(cohort.block, blocks)], axis=1)


def _unused_columns(cohort: Cohort, options: JobOptions, taken: list[str]) -> list[str]:
    """Return the sample sheet's columns that have no role, all of which must be numbers."""
    from parsimo.data.names import examples
    from parsimo.data.table import numeric_columns

    people = cohort.inputs.people
    others = map(people.lookup, [*options.exclude, *([options.group] if options.group else [])])
    spoken_for = {*taken, *cohort.predictors, *others}
    unused = people.frame[[name for name in people.frame.columns if name not in spoken_for]]
    people.require_sound(list(unused.columns))
    if len(text := unused.columns[~numeric_columns(unused)]):
        raise InputError(
            f"{people.name}: {examples(text)} cannot be traits, as they are not numbers. Name the "
            "traits with --traits, or give these columns to --covariates or --exclude."
        )
    return list(unused.columns)


def _refuse_two_roles(names: list[str]) -> None:
    from collections import Counter

    from parsimo.data.names import examples

    if twice := [name for name, uses in Counter(names).items() if uses > 1]:
        raise InputError(
            f"{examples(twice)} is given twice among the traits, diagnosis, covariates and "
            "features. Give each column one role."
        )


def _autosomes(cohort: Cohort) -> Any:
    from parsimo.data.genotypes import Genotypes, is_autosome
    from parsimo.data.names import count

    if not isinstance(cohort.X, Genotypes):
        raise InputError("--autosomes needs one PLINK file as the only --block.")
    kept = is_autosome(cohort.X.variants["chromosome"])
    if not kept.any():
        raise InputError("--autosomes leaves no variant: the .bim file puts none on an autosome.")
    cohort.notes.append(f"Set aside {count(int((~kept).sum()), 'variant')} off the autosomes.")
    return cohort.X[:, kept]


def _tables(model: Any) -> dict[str, pd.DataFrame]:
    from parsimo.models.scca.tables import trait_table

    tables = {"traits.csv": trait_table(model)}
    return tables if model.test_ is None else tables | {"test.csv": model.test_}
