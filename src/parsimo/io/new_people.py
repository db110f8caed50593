"""Reading the files of new people as a saved model needs them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from parsimo.data.blocks import DEFAULT_BLOCK, side_by_side, split_name
from parsimo.data.genotypes import as_floats
from parsimo.data.names import BLOCK_SEPARATOR, examples, fold, is_among, quote, suggest
from parsimo.errors import InputError
from parsimo.io.cohort import Cohort, locate
from parsimo.io.inputs import Block, Inputs, open_inputs
from parsimo.io.sheet import Reading


def read_new_people(
    model: Any,
    samples: str | None,
    blocks: dict[str, str],
    reading: Reading,
    allow_partial: bool,
    exclude: Sequence[str],
) -> Cohort:
    """A cohort whose ``X`` has those of the model's columns that the files hold."""
    if not hasattr(model, "feature_names_in_"):
        raise InputError(
            "This model was fitted to an array without column names, so the columns of a file "
            "cannot be matched to it. Refit it to a DataFrame, or predict in Python."
        )
    earlier = getattr(model, "reading_", {})
    names = pd.Index(model.feature_names_in_, dtype=object)
    expected = {name: _features_of(name, names) for name in blocks}
    reading = replace(
        reading,
        id_form=reading.id_form or earlier.get("id_form"),
        missing=(*reading.missing, *earlier.get("missing", ())),
        categorical=(*reading.categorical, *earlier.get("categorical", ())),
        usual_id_column=earlier.get("id_column"),
        data_columns=tuple(name for name in names if BLOCK_SEPARATOR not in name)
        if samples
        else (),
    )
    features = {name: wanted.index for name, wanted in expected.items()}
    inputs = open_inputs(samples, blocks, reading, allow_partial, features)
    excluded = {place for name in exclude for place in locate(inputs, name, "--exclude")}
    renames = _renames(inputs, expected, names, takes_traits=model._job == "associate")
    renames = {
        name: found.drop([column for owner, column in excluded if owner == name], errors="ignore")
        for name, found in renames.items()
    }
    elsewhere = names[~is_among(names, pd.concat(renames.values()))] if renames else names
    predictors = _in_sample_sheet(inputs, elsewhere, excluded)
    if not predictors and not renames:
        _refuse_files(inputs, names)
    features = {name: found.index for name, found in renames.items()}
    everyone = np.arange(len(inputs.people.keys))
    cohort = Cohort(inputs, everyone, predictors, features, True, inputs.describe()).measured()
    cohort.notes += [
        f"Block {quote(name)} has {len(found):,} of the {len(expected[name]):,} features "
        "that it had in training."
        for name, found in renames.items()
        if len(found) < len(expected[name]) < len(names)
    ]
    _note_absent_blocks(cohort, elsewhere.difference(predictors, sort=False), blocks)
    # A model that was fitted to a PLINK file takes one as it is, and compares the alleles itself.
    if model._job == "associate" and not predictors and len(renames) == 1:
        ((name, found),) = renames.items()
        if inputs.blocks[name].genotypes is not None and (found.index == found).all():
            return cohort
    parts = [cohort.frame(predictors)] if predictors or not renames else []
    for name, found in renames.items():
        frame = _same_alleles(cohort, name, earlier.get("variants", {}).get(name))
        parts.append(frame.set_axis(found.to_numpy(), axis=1))
    cohort.X = side_by_side(parts, cohort.ids)
    return cohort


def _renames(
    inputs: Inputs, expected: dict[str, pd.Series], names: pd.Index, takes_traits: bool
) -> dict[str, pd.Series]:
    """For each block of the model's features, their names in the model by their names in it."""
    renames = {}
    for name, block in inputs.blocks.items():
        if len(found := _present(block, expected[name])):
            renames[name] = found
        elif not takes_traits or block.genotypes is not None:
            _refuse_block(name, inputs, names, expected[name])
    return renames


def _in_sample_sheet(inputs: Inputs, names: pd.Index, excluded: set[Any]) -> list[str]:
    people = inputs.people
    forms = {fold(column) for column in people.frame.columns}
    present = [name for name in names if forms and fold(name) in forms and people.lookup(name)]
    return [name for name in present if (None, people.lookup(name)) not in excluded]


def _features_of(block: str, names: pd.Index) -> pd.Series:
    """The model's names under the names that a block's file would use for them."""
    prefix = block + BLOCK_SEPARATOR
    own = names[names.str.startswith(prefix)]
    # A model fitted in Python may have no prefixes.
    return pd.Series(own, own.str[len(prefix) :]) if len(own) else pd.Series(names, names)


def _present(block: Block, expected: pd.Series) -> pd.Series:
    """The model's name for each feature of the file that it knows, in any letter case."""
    is_exact = is_among(expected.index, block.columns)
    respelt = {block.source.lookup(feature): name for feature, name in expected[~is_exact].items()}
    respelt = {key: name for key, name in respelt.items() if key and key not in expected.index}
    return pd.concat([expected[is_exact], pd.Series(respelt)]) if respelt else expected[is_exact]


def _block_names(names: pd.Index) -> list[str]:
    blocks = dict.fromkeys(split_name(name)[0] for name in names if BLOCK_SEPARATOR in name)
    return [block for block in blocks if block != DEFAULT_BLOCK]


def _refuse_block(name: str, inputs: Inputs, names: pd.Index, expected: pd.Series) -> None:
    known, block = _block_names(names), inputs.blocks[name]
    if known and name not in known:
        raise InputError(f"The model has no block {quote(name)}. {suggest(name, known)}")
    raise InputError(
        f"{block.source.name} has none of the features that the model expects in block "
        f"{quote(name)}, such as {examples(expected.index, 3)}. It has "
        f"{examples(block.columns, 3)}. Check that each block is given its own file."
    )


def _refuse_files(inputs: Inputs, names: pd.Index) -> None:
    options = " ".join(f"--block {name}=FILE" for name in _block_names(names))
    advice = f"Give the measurements as in training: {options}" if options else "Check the file"
    raise InputError(
        f"{inputs.people.name} has none of the columns that the model expects, such as "
        f"{examples(names, 3)}. {advice}."
    )


def _note_absent_blocks(cohort: Cohort, absent: pd.Index, given: dict[str, str]) -> None:
    if missing := [name for name in _block_names(absent) if name not in given]:
        cohort.notes.append(
            f"No file was given for these blocks of the model: {examples(missing)}."
        )


def _same_alleles(cohort: Cohort, name: str, variants: pd.DataFrame | None) -> pd.DataFrame:
    """A block in which the selected variants count the alleles that they counted in training."""
    block, frame = cohort.inputs.blocks[name], cohort.block(name)
    if block.genotypes is not None and variants is not None and len(variants):
        rows = block.rows[cohort.rows]
        calls = block.genotypes[rows[rows >= 0]].read_like(variants)
        frame.loc[rows >= 0, variants.index] = as_floats(calls)
    return frame
