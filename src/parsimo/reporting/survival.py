"""The report of `PartlyLinearAFT`."""

from dataclasses import replace
from functools import partial

from parsimo import plot
from parsimo.assess.result import Evaluation
from parsimo.assess.survival import CLINICAL_MODEL, KAPLAN_MEIER
from parsimo.data.names import count
from parsimo.models.aft.describe import LOSS_NAMES, PENALTY_NAMES, RATIOS_TITLE, TERMS_TITLE
from parsimo.plot.survival import RISK_GROUPS_SIZE
from parsimo.reporting.story import Exhibit, Figure, Story, Table, Tile

_PLOTTED_TERMS = 12
_CAPTIONS = {
    RATIOS_TITLE: (
        "A ratio of 2 doubles the time to the event. A curve is read at its 10th and 90th "
        "percentiles, against its median. Any limits are approximate 95% ones, and do not allow "
        "for the selection of features."
    ),
    TERMS_TITLE: (
        "The Kullback-Leibler ratio is the share of the clinical effect that the other terms "
        "cannot take over; under 0.05, little is lost. Beside it is the rise in cross-validated "
        "loss, and that rise in standard errors. Neither is a test, and no term was dropped."
    ),
}


class SurvivalStory(Story):
    """Tells how well survival is predicted, and whether the genes add to the clinical record."""

    question = "Which markers predict survival?"
    citations = (
        "Ma S, Du P (2012). Variable selection in partly linear regression model with diverging "
        "dimensions for right censored data. Statistica Sinica 22, 1003-1020.",
    )

    @property
    def n_genes(self) -> int:
        """The number of features that were open to selection."""
        return self.model.n_features_in_ - len(self.model.clinical_)

    def phrase(self, baseline: str) -> str:
        if baseline == KAPLAN_MEIER:
            return "giving everyone the same Kaplan-Meier curve"
        return "the clinical terms alone"

    def verdict(self, result: Evaluation) -> list[str]:
        sentences = super().verdict(result)
        is_tied = result.reference == CLINICAL_MODEL and not result.beats_baseline
        if is_tied and result.standing(KAPLAN_MEIER) > 0:
            sentences.append("It does rank people better than chance.")
        return sentences

    def findings(self) -> list[str]:
        model, n_selected = self.model, len(self.model.selected_)
        uses = [count(len(model.terms_), "clinical term")] if len(model.terms_) else []
        if self.n_genes:
            share = f"{n_selected:,}" if n_selected else "none"
            uses.append(f"{share} of the {count(self.n_genes, 'feature')}")
        censored = model.n_samples_ - model.n_events_
        sentences = [
            f"It uses {' and '.join(uses) or 'no predictor'}, fitted to "
            f"{count(model.n_events_, 'event')} and {count(censored, 'censored time')}."
        ]
        if n_selected and not model.genes_supported_:
            doubt = "were not shown to add anything"
            if self.is_positive():
                doubt = "gained too little within the tuning folds to be called supported"
            sentences.append(f"The selected features {doubt}: they are exploratory, not findings.")
        elif n_selected and self.is_positive() is False:
            sentences.append(
                "The features helped in the folds that tuned the model, but the held-out "
                "concordance does not confirm it: treat them as exploratory."
            )
        return sentences

    def tiles(self) -> list[Tile]:
        remark = f"of {self.n_genes:,}"
        if len(self.model.selected_) and not self.model.genes_supported_:
            remark += ", exploratory"
        return [
            replace(tile, remark=remark) if tile.label == "Features selected" else tile
            for tile in super().tiles()
        ]

    def performance(self, result: Evaluation) -> list[Exhibit]:
        return [
            *super().performance(result),
            Figure(
                "Calibration",
                "Held-out samples, in groups of like predictions. Near the diagonal, the predicted "
                "chances can be taken at face value. Bars are 95% intervals.",
                partial(plot.survival_calibration, result),
            ),
            Figure(
                "Held-out risk groups",
                "Kaplan-Meier curves with 95% limits. Each person was placed in a third of risk by "
                "a model that had not seen them.",
                partial(plot.risk_groups, result),
                RISK_GROUPS_SIZE[1],
                wide=True,
            ),
        ]

    def selection(self) -> list[Exhibit]:
        shared = [
            replace(exhibit, caption=_CAPTIONS.get(exhibit.title, exhibit.caption))
            for exhibit in super().selection()
        ]
        terms = self.model.terms_
        curved = terms["term"][terms["form"].str.contains("spline|interaction")]
        caption = "Time to the event relative to the average person: higher is later."
        effects = [
            Figure(f"Effect of {term}", caption, partial(plot.effect, self.model, term))
            for term in curved[:_PLOTTED_TERMS]
        ]
        return [*shared, *effects]

    def tuning(self) -> list[Exhibit]:
        found = self.model.candidates_
        if len(found) < 2:
            return []
        caption = (
            "The best model under each penalty, its cross-validated loss, and its gain over the "
            "model without features in standard errors (z)."
        )
        named = found.assign(penalty=found["penalty"].map(PENALTY_NAMES))
        return [
            *super().tuning(),
            Table("Candidates", caption, named.drop(columns="initial_alpha")),
        ]

    def methods(self) -> str:
        model = self.model
        text = (
            f"Log time to the event ({model.n_events_:,} events in {model.n_samples_:,} people) "
            "was modelled by a partly linear accelerated failure time model (Ma and Du, 2012), "
            f"fitted by {LOSS_NAMES[model.loss]}."
        )
        if len(model.terms_):
            terms = zip(model.terms_["term"], model.terms_["form"], strict=True)
            text += f" Its clinical terms were {', '.join(f'{t} ({form})' for t, form in terms)}."
        if model.terms_["form"].str.contains("spline").any():
            text += f" Splines were natural and cubic, with up to {model.n_knots} quantile knots."
        if len(model.selected_):
            text += (
                f" The {PENALTY_NAMES[model.penalty_]} selected {len(model.selected_):,} of "
                f"{count(self.n_genes, 'feature')}."
            )
        if model.cv is not None:
            text += " Survival curves came from the Kaplan-Meier estimate of out-of-fold residuals."
        return text


STORY = SurvivalStory
