"""The report of `TreatmentRule`."""

from dataclasses import replace
from functools import partial

from parsimo import plot
from parsimo.data.ids import as_text
from parsimo.models.rule import description
from parsimo.plot.subgroups import forest_size
from parsimo.reporting.story import STANDING, Exhibit, Figure, Story, Table, Tile

_MOST_OVERLAP_PLOTS = 4


class SubgroupStory(Story):
    """Tells whether different people need different arms, and what the rule gains."""

    question = "Who benefits from which treatment?"
    citations = (
        "Xu Y, Yu M, Zhao YQ, Li Q, Wang S, Shao J (2015). Regularized outcome weighted subgroup "
        "identification for differential treatment effects. Biometrics 71, 645.",
    )

    def answer(self) -> list[str]:
        model = self.model
        sentences = [description.verdict(model)]
        if len(model.selected_):
            sentences += description.as_sentences(model.rule_)
        arms = ", ".join(f"'{as_text(arm)}'" for arm in model.arms_.tolist())
        sentences.append(
            f"The arms {arms} are compared by {description.measure(model)}, where "
            f"{description.good_direction(model)}."
        )
        if len(model.arms_) == 2:
            effect = model.effects_.query("kind == 'overall'").iloc[0]
            costs = ", net of costs" if model.arm_counts_["cost"].any() else ""
            sentences.append(
                f"In everyone, '{as_text(effect['arm'])}' minus '{as_text(effect['versus'])}' is "
                f"{effect['estimate']:+.4g} (95% interval {effect['lower']:+.4g} to "
                f"{effect['upper']:+.4g}){costs}."
            )
        if len(model.selected_) and (result := self.result) is not None and result.reference:
            standing = STANDING[result.standing(result.reference)]
            sentences.append(
                f"On people it had not seen, the rule is {standing} "
                f"{result.reference}: {result.describe_difference(result.reference)}."
            )
        return sentences + self.steadiness()

    def is_positive(self) -> bool | None:
        if self.model.subgroups_confirmed_:
            return True
        return None if self.model.subgroup_found_ else False

    def tiles(self) -> list[Tile]:
        pvalue = description.pvalue_text(self.model.heterogeneity_pvalue_)
        return [Tile("Does the effect vary?", pvalue, "heterogeneity test"), *super().tiles()][:4]

    def selection(self) -> list[Exhibit]:
        model, inherited = self.model, super().selection()
        captions = {
            "Selected features": "Importance is how far a standard deviation moves the score.",
            "Terms of the rule": self._how_to_read(),
        }
        exhibits: list[Exhibit] = []
        for item in inherited:
            exhibits.append(replace(item, caption=captions.get(item.title, item.caption)))
        if not len(model.selected_):
            caption = "The data do not support this rule: it is a lead for another study at most."
            table = model.rule_table(exploratory=True)
            exhibits.append(Table("The exploratory rule", caption, table))
        caption = "How many people received each arm, and how many the rule would give it to."
        return [*self._figures(), *exhibits, Table("Arms", caption, model.arm_counts_)]

    def _how_to_read(self) -> str:
        if self.model.method == "published":
            return "Points towards the last arm. Only the sign of the total has a meaning."
        arms = [as_text(arm) for arm in self.model.arms_.tolist()]
        benefit = "each arm over the average arm"
        if len(arms) == 2:
            benefit = f"'{arms[1]}' over '{arms[0]}'"
        return f"What each term adds to the benefit of {benefit}, in the input's units."

    def _figures(self) -> list[Figure]:
        model = self.model
        caption = (
            "The first arm less the second, with 95% intervals that allow for the search. A "
            "subgroup that is too small for an estimate is left out."
        )
        figures = [
            Figure("Effects", caption, partial(plot.forest, model), forest_size(model)[1], True),
            Figure(
                "Outcomes by subgroup",
                "Adjusted means with 95% intervals. Where there are subgroups, each person's "
                "advice comes from a rule that was learnt without them.",
                partial(plot.subgroup_outcomes, model),
            ),
        ]
        arms = model.arms_.tolist()
        for arm in arms[1:] if len(arms) == 2 else arms[:_MOST_OVERLAP_PLOTS]:
            caption = "Arms can be compared where there are people both above and below the line."
            if model.overlap_.known and len(arms) > 2:
                break  # Only the chance of the arm received is known.
            title = f"Overlap for '{as_text(arm)}'"
            figures.append(Figure(title, caption, partial(plot.overlap, model, arm=arm)))
        return figures

    def methods(self) -> str:
        parts = [self._fit(), self._test()]
        if self.model.intervals and self.model.method == "published":
            parts.append(
                f"Intervals are percentiles of {self.model.n_bootstrap} bootstrap samples of size "
                f"n to the power {self.model.bootstrap_exponent:g}."
            )
        elif self.model.intervals:
            parts.append(
                "Effects within subgroups were cross-fitted, with the rule learnt afresh without "
                "each fold, and their variance was doubled because the folds share training data."
            )
        return " ".join(parts)

    def _fit(self) -> str:
        model = self.model
        source = "known" if model.overlap_.known else "cross-fitted"
        tuning = "chosen by cross-validation" if model.alpha is None else f"set to {model.alpha:g}"
        if model.method == "published":
            return (
                "A treatment rule was learnt by outcome-weighted logistic regression with lasso, "
                f"fused and group penalties (Xu et al., 2015) and {source} propensities; the "
                f"penalty was {tuning}."
            )
        censoring = ", augmented for censoring by Cox models" if model.horizon_ else ""
        return (
            f"Each person received a cross-fitted, doubly robust score for the "
            f"{description.measure(model)} under each arm, with {source} propensities{censoring}. "
            "In a variant of the method of Xu et al. (2015), the contrasts between the scores were "
            "regressed on the covariates by a relaxed lasso that fuses ordinal levels and keeps or "
            f"drops nominal covariates whole; the penalty was {tuning}."
        )

    def _test(self) -> str:
        both = ", both on these scores and on martingale residuals" if self.model.horizon_ else ""
        return (
            f"Heterogeneity was tested at the level {self.model.significance:g} by the largest "
            f"standardised covariance between a term and a contrast of doubly robust scores{both}."
        )


STORY = SubgroupStory
