"""The report of `ConcaveRegression`."""

from functools import partial

from parsimo import plot
from parsimo.assess.regress import COVARIATES, LASSO, MEAN
from parsimo.assess.result import Evaluation
from parsimo.data.names import count
from parsimo.reporting.story import STANDING, Exhibit, Figure, Story, Tile

_PENALTIES = {
    "mcp": "the minimax concave penalty (MCP)",
    "scad": "the smoothly clipped absolute deviation penalty (SCAD)",
}


class RegressStory(Story):
    """Tells how well the outcome is predicted, and how far the fit is proved to be the best."""

    question = "Which sparse regression is the best one?"
    citations = (
        "Liu H, Yao T, Li R (2016). Global solutions to folded concave penalized nonconvex "
        "learning. Annals of Statistics 44, 629-659.",
    )

    def phrase(self, baseline: str) -> str:
        return "always predicting the mean" if baseline == MEAN else baseline

    def verdict(self, result: Evaluation) -> list[str]:
        scores = result.baselines["score"]
        rivals = [
            f"{STANDING[result.standing(name)]} {name} ({result.metric.text(scores[name])})"
            for name in (COVARIATES, LASSO)
            if name in scores
        ]
        return [*super().verdict(result), f"It is {', and '.join(rivals)}."]

    def findings(self) -> list[str]:
        return [*super().findings(), self.model.certificate_.sentence()]

    def tiles(self) -> list[Tile]:
        proof = self.model.certificate_
        if proof.status == "optimal":
            where = "globally" if proof.scope == "global" else "within a box only"
            tile = Tile("Best fit", "Proved", where)
        else:
            left = "no proof attempted" if proof.status == "local" else f"gap {proof.gap:.1%}"
            tile = Tile("Best fit", "Not proved", left)
        return [*(other for other in super().tiles() if other.label != "Baseline"), tile]

    def performance(self, result: Evaluation) -> list[Exhibit]:
        caption = (
            "Each point is a sample, predicted by a model that had not seen it. The dashed line is "
            "perfect agreement."
        )
        figure = Figure("Predicted and observed", caption, partial(plot.predicted, result))
        return [*super().performance(result), figure]

    def tuning(self) -> list[Exhibit]:
        if len(self.model.trace_) < 2:
            return super().tuning()
        caption = (
            "The minimum lies between the two lines. The proof concerns the penalised fit to these "
            "data: it does not show that the selected features are the true ones."
        )
        return [*super().tuning(), Figure("The proof", caption, partial(plot.bounds, self.model))]

    def methods(self) -> str:
        model, facts = self.model, self.summary.facts
        scaled = " on standardised columns" if model.standardize else ""
        settings = facts["Penalty"].partition(", ")[2]
        text = (
            f"The outcome was regressed on {count(model.n_features_in_, 'feature')} by minimising "
            f"the {facts['Loss']} loss plus {_PENALTIES[model.penalty]}{scaled}, with {settings}. "
        )
        if model.certificate_.status == "local":
            return f"{text}A local minimum was found, not the global one of Liu, Yao and Li (2016)."
        return (
            f"{text}The global minimum was sought (Liu, Yao and Li, 2016): the objective reached "
            f"was {facts['Objective']}. Folds and resamples used a local search without proof."
        )


STORY = RegressStory
