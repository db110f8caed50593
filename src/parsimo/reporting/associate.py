"""The report of `MultiTaskSCCA`."""

from functools import partial

import numpy as np
import pandas as pd

from parsimo import plot
from parsimo.assess.associate import correlation_metric
from parsimo.assess.result import Evaluation
from parsimo.data.ids import as_text
from parsimo.data.names import count, examples
from parsimo.models.scca.permutation import LEVEL
from parsimo.models.scca.tables import confirmed, pair_title, trait_table
from parsimo.plot import style
from parsimo.plot.associate import genome_height
from parsimo.reporting.story import Exhibit, Figure, Story, Table, Tile

_NAMED = 5
_listing = partial(examples, limit=_NAMED, show=as_text)
_PLOTTED_TRAITS = 30
_PLOTTED_PAIRS = 12


class AssociateStory(Story):
    """Tells which diagnoses have an association, and which features they share."""

    question = "Which variants go with which traits?"
    citations = (
        "Du L, et al. (2020). Identifying diagnosis-specific genotype-phenotype associations via "
        "joint multitask sparse canonical correlation analysis and classification. Bioinformatics "
        "36(S1), i371.",
    )

    def answer(self) -> list[str]:
        if self.model.test_ is None:
            return super().answer()
        tests = self._tests()
        told = (tests["component"] == 1) | tests["found"]
        pairs = [self._tell_of(name, row) for name, row in tests[told].iterrows()]
        if not told.all():
            pairs.append("No further component passed the test.")
        if not self.is_positive():
            doubt = "Noise gets weights too, so do not interpret those below."
            if tests["correlation"].isna().all():
                doubt = "Noise gets weights too, and those below are unconfirmed."
            return [self._headline(), *pairs, *[doubt] * bool(len(self.model.selected_))]
        return [self._headline(), *pairs, *self.findings(), *self._diagnosis(), *self.steadiness()]

    def is_positive(self) -> bool | None:
        if self.model.test_ is not None:
            return bool(confirmed(self.model).any())
        return None if self.result is None else self.result.interval[0] > 0

    def verdict(self, result: Evaluation) -> list[str]:
        return [f"The held-out correlation is {result.describe()}. No permutation test was run."]

    def findings(self) -> list[str]:
        features, traits = self.summary.table, trait_table(self.model)
        if "scope" not in features or features.empty:
            named = f" The leading traits are {_listing(traits['trait'])}." * bool(len(traits))
            return [super().findings()[0] + named]
        sentences = []
        for diagnoses, scope, on_x, on_y in self._sets():
            lead = f"Selected {'in each of' if scope == 'shared' else 'only in'} {diagnoses}"
            sides = (("feature", on_x), ("trait", on_y))
            parts = [
                f"{count(len(v), noun)} ({_listing(v, limit=3)})" for noun, v in sides if len(v)
            ]
            sentences.append(f"{lead}: {' and '.join(parts)}.")
        total = super().findings()[0]
        if n_unconfirmed := int(np.sum(features["scope"] == "unconfirmed")):
            total = f"{total[:-1]}, {n_unconfirmed:,} of them only where no association was found."
        caveat = ["Being selected in one diagnosis only does not show that an effect differs."]
        is_specific = bool((features["scope"] == "specific").any()) and len(self.model.classes_) > 1
        return [total, *sentences[:_NAMED], *caveat * is_specific]

    def steadiness(self) -> list[str]:
        """Leave out the features that only a pair with no association uses."""
        table = self.summary.table
        if self.stability is None or "scope" not in table:
            return super().steadiness()
        noise = table.loc[table["scope"] == "unconfirmed", "feature"]
        kept = self.stability[~self.stability["feature"].isin(noise)]
        sentences = Story.steadiness(type(self)(self.model, self.result, kept))
        return [s.replace("selected f", "confirmed f") if len(noise) else s for s in sentences]

    def tiles(self) -> list[Tile]:
        if self.model.test_ is None:
            return super().tiles()
        first = self._tests().query("component == 1")
        if len(first) > 3:
            return super().tiles()
        tiles = []
        for name, row in first.iterrows():
            value = self._estimate(name, row)[0]
            verdict = "" if row["found"] else ", no association"
            remark = f"held-out correlation, p = {row['p_adjusted']:.2g}{verdict}"
            text = "n/a" if np.isnan(value) else f"{value:z.2f}"
            tiles.append(Tile(style.shorten(pair_title(self.model, row), 40), text, remark))
        return [*tiles, *(tile for tile in super().tiles() if tile.label == "Features selected")]

    def performance(self, result: Evaluation) -> list[Exhibit]:
        scatters = [
            Figure(
                f"Held-out scores: {pair_title(self.model, row)}",
                "Each point is a person, scored by weights that were fitted without them.",
                partial(plot.score_pairs, result, row["diagnosis"], component=row["component"]),
            )
            for row in self._pairs()[:_PLOTTED_PAIRS]
        ]
        return [*scatters, *self._test_table(), *super().performance(result)]

    def selection(self) -> list[Exhibit]:
        model = self.model
        n_traits = min(len(trait_table(model)), _PLOTTED_TRAITS)
        figures = [
            Figure(
                "Weights along the genome" if model.chromosomes_ is not None else "Feature weights",
                "All tracks have one scale. Linked variants share a weight, so read a peak as a "
                "region and not as a causal variant. A grey track showed no association.",
                partial(plot.genome, model),
                genome_height(len(confirmed(model))),
                wide=True,
            ),
            Figure(
                "Trait weights",
                "Standardised weights. A name in brackets showed no association.",
                partial(plot.traits, model, top=_PLOTTED_TRAITS),
                style.rows_size(n_traits + 1)[1],
            ),
        ]
        sets = pd.DataFrame(
            {"Diagnoses": names, "Scope": scope, "Features": len(x), "Traits": len(y)}
            | {"Leading features": _listing(x), "Leading traits": _listing(y)}
            for names, scope, x, y in self._sets()
        )
        caption = (
            "Among the pairs that passed the test. Specific means selected in one diagnosis only; "
            "it is no test that the effect differs, and a smaller group has less power."
        )
        common = [item for item in super().selection() if item.title != "Leading features"]
        untested = self._test_table() if self.result is None else []
        return [*figures, *untested, Table("Shared and specific", caption, sets), *common]

    def methods(self) -> str:
        model = self.model
        method = "sparse canonical correlation analysis"
        if len(model.classes_) > 1:
            tasks = "within each of" if model.pooling == "within" else "one versus all, for"
            method = f"multi-task {method}, {tasks} {len(model.classes_)} diagnoses"
        tuned = "cross-validation" if model.tuning_ is not None else "a fixed rule"
        adjusted = f"adjustment for {self.summary.facts['Adjusted for']}"
        adjusted = "no covariates" if adjusted == "adjustment for nothing" else adjusted
        text = (
            f"{count(model.n_features_in_, 'feature')} and "
            f"{count(len(model.trait_names_), 'trait')} were related by {method} (Du et al., "
            f"2020), with row, entry and pair penalties set by {tuned} and {adjusted}."
        )
        if model.test_ is None:
            return text
        return (
            f"{text} For the test, the model was fitted again to two thirds of the people, and "
            f"the correlation in the other third was compared with {model.n_permutations:,} random "
            "rearrangements within each diagnosis (of whole groups' signs, where people came in "
            "groups). The one-sided p-values were adjusted by Holm's method, components in order."
        )

    def _pairs(self) -> list[pd.Series]:
        components = range(1, self.model.pairs_.x.weights.shape[1] + 1)
        return [
            pd.Series({"diagnosis": diagnosis, "component": k}, dtype=object)
            for k in components
            for diagnosis in self.model.classes_
        ]

    def _tests(self) -> pd.DataFrame:
        return self.model.test_.set_axis(self.model.get_feature_names_out())

    def _estimate(self, name: str, row: pd.Series) -> tuple[float, str]:
        """Return a pair's correlation, and in words: from all folds, or else the test's third."""
        if self.result is not None:
            metric = correlation_metric(name) if len(self.model.test_) > 1 else "correlation"
            if metric in self.result.definitions:
                return self.result.metrics.loc[metric, "estimate"], self.result.describe(metric)
        return row["correlation"], f"{row['correlation']:z.3f}".replace("nan", "unknown")

    def _headline(self) -> str:
        tests = self._tests()
        found = tests.loc[tests["found"], "diagnosis"].unique()
        if tests["correlation"].isna().all():
            return "There are too few people to test for an association."
        if not len(found):
            return "No association was found."
        if len(self.model.classes_) == 1:
            return "The features and the traits are associated."
        if len(found) == len(self.model.classes_):
            return "There is an association in every diagnosis."
        rest = "none was found in the rest"
        if tests["correlation"].isna().any():
            rest = "none was found in the rest, or they are too small to test"
        return f"There is an association in {_listing(found)}; {rest}."

    def _tell_of(self, name: str, row: pd.Series) -> str:
        title, figure = pair_title(self.model, row), self._estimate(name, row)[1]
        if np.isnan(row["correlation"]):
            return f"{title}: held-out correlation {figure}, with too few people for the test."
        verdict = "" if row["found"] else "no association found; "
        test = f"p = {row['p_adjusted']:.2g} in a test on {row['n_held_out']:,} people"
        return f"{title}: {verdict}held-out correlation {figure}; {test}."

    def _diagnosis(self) -> list[str]:
        if self.result is None or "accuracy" not in self.result.definitions:
            return []
        largest = self.model.class_counts_.max() / self.model.class_counts_.sum()
        return [
            f"It gets a new person's diagnosis right in {self.result.describe('accuracy')}, "
            f"against {largest:.1%} for always guessing the commonest."
        ]

    def _test_table(self) -> list[Exhibit]:
        if self.model.test_ is None:
            return []
        caption = (
            "Weights fitted to two thirds of the people, tested on the rest. An association is "
            f"found where the adjusted p-value is at most {LEVEL}."
        )
        return [Table("Permutation test", caption, self.model.test_)]

    def _sets(self) -> list[tuple[str, str, pd.Series, pd.Series]]:
        """Return the features and traits of each set of diagnoses, the shared ones first."""
        features, traits = self.summary.table, trait_table(self.model)
        if "scope" not in features:
            return []
        kinds = pd.concat([table[["scope", "diagnoses"]] for table in (features, traits)])
        kinds = kinds.query("scope != 'unconfirmed'").drop_duplicates()
        return [
            (
                names,
                scope,
                features.loc[features["diagnoses"] == names, "feature"],
                traits.loc[traits["diagnoses"] == names, "trait"],
            )
            for scope, names in sorted(kinds.itertuples(index=False))
        ]


STORY = AssociateStory
