"""The report of `IntegrativeLDA`."""

from functools import partial

from parsimo import plot
from parsimo.assess.classify import LARGEST_CLASS, MAJORITY_VOTE
from parsimo.assess.result import Evaluation
from parsimo.data.names import count
from parsimo.reporting.story import STANDING, Exhibit, Figure, Story, Table

_LONG_PANEL = 50
_NAMED_BLOCKS = 6


class ClassifyStory(Story):
    """Tells how well the classes can be told apart, and whether joining the blocks helped."""

    question = "Which markers tell the classes apart?"
    citations = (
        "Li Q, Li L (2018). Integrative linear discriminant analysis with guaranteed error rate "
        "improvement. Biometrika 105, 917-930.",
    )
    table_caption = (
        "Weights are on a common scale, and a share is the feature's part of the separation. "
        "Coefficients are log-odds per unit of the input, and means are in its units."
    )

    def phrase(self, baseline: str) -> str:
        return "always guessing the largest class" if baseline == LARGEST_CLASS else baseline

    def verdict(self, result: Evaluation) -> list[str]:
        sentences = super().verdict(result)
        if result.reference is None:
            return sentences
        if not result.beats_baseline and result.metrics.loc["auc", "lower"] > 0.5:
            sentences.append(
                f"Its probabilities do rank the samples better than chance, with an AUC of "
                f"{result.describe('auc')}."
            )
        blocks = result.baselines.drop([LARGEST_CLASS, MAJORITY_VOTE], errors="ignore")
        if len(blocks) and result.beats_baseline:
            best = blocks["score"].idxmax()
            sentences.append(
                f"Joining the blocks is {STANDING[result.standing(best)]} using the best of them, "
                f"{best} ({result.metric.text(blocks.loc[best, 'score'])})."
            )
        return sentences

    def findings(self) -> list[str]:
        advice = "For a shorter list, set max_features (--max-features)."
        is_long = self.model.max_features is None and len(self.model.selected_) > _LONG_PANEL
        return [*self._panel(), *[advice] * is_long]

    def _panel(self) -> list[str]:
        sentences = super().findings()
        blocks = self.model.block_shares_
        if not 1 < len(blocks) <= _NAMED_BLOCKS or not len(self.model.selected_):
            return sentences
        *first, last = (
            f"{f'{n:,}' if n else 'none'} from '{block}'"
            for block, n in zip(blocks["block"], blocks["n_selected"], strict=True)
        )
        return [f"{sentences[0].removesuffix('.')}: {', '.join(first)} and {last}."]

    def performance(self, result: Evaluation) -> list[Exhibit]:
        by_class = result.details["classes"].map("{:.1%}".format, na_action="ignore")
        repeats = " Counts are means over the repeats." if result.repeats > 1 else ""
        return [
            *super().performance(result),
            Figure(
                "Confusion table",
                f"Held-out samples by class. Correct calls lie on the diagonal.{repeats}",
                partial(plot.confusion, result),
            ),
            Figure(
                "Scores",
                "Each point is a sample, scored by a model that had not seen it.",
                partial(plot.scores, result),
            ),
            Figure(
                "ROC",
                "How well a class's probability sets it apart from the rest. The diagonal is "
                "chance.",
                partial(plot.roc, result),
            ),
            Figure(
                "Calibration",
                "Near the diagonal, the probabilities can be taken at face value. Bars are 95% "
                "intervals, and are long where a range holds few samples.",
                partial(plot.calibration, result),
            ),
            Table(
                "By class",
                "Sensitivity is the share of a class that is found, and specificity the share of "
                "the others that is kept out of it. Precision is the share of calls that are "
                "right, and holds only where the classes are as common as here.",
                by_class.rename_axis("class").reset_index(),
            ),
        ]

    def methods(self) -> str:
        model = self.model
        blocks = count(len(model.block_shares_), "block")
        data = f"{count(model.n_features_in_, 'feature')} in {blocks}"
        penalty = f"a lasso penalty (alpha {model.alpha_:.3g})"
        if model.group_ratio_ > 0:
            share = f"{model.group_ratio_:.0%} of it on the groups"
            penalty = f"a sparse group penalty (alpha {model.alpha_:.3g}, {share})"
        sentences = [
            f"The {len(model.classes_)} classes were separated by integrative linear discriminant "
            f"analysis (Li and Li, 2018) of {data}, with {penalty}."
        ]
        if model.method != "published":
            sentences.append(
                "Beyond the published method, features were scaled by their within-class standard "
                f"deviation, their correlations were shrunk by {model.shrinkage_:.0%}, "
                "and probabilities were calibrated on out-of-fold scores."
            )
        if model.robust_:
            sentences.append("Robust estimates limited the influence of outlying values.")
        if len(model.tuning_) > 1:
            by = "error" if model.method == "published" else "separation of the classes"
            sentences.append(
                f"Among {len(model.tuning_)} candidates, the settings were chosen by the "
                f"cross-validated {by} (seed {model.random_state})."
            )
        return " ".join(sentences)


STORY = ClassifyStory
