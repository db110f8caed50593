# Writes fits.csv from cohort.csv, a draw of make_survival. Run it in this folder: Rscript fit.R
library(survival)
cohort <- read.csv("cohort.csv")
knots <- quantile(cohort$age, 1:3 / 4)
one <- function(law) {
    fit <- survreg(Surv(time, event) ~ splines::ns(age, knots = knots) + stage + gene1 + gene6,
                   cohort, dist = law, control = survreg.control(rel.tolerance = 1e-13))
    c(coef(fit)[c("gene1", "gene6", "stageIII")], stageIII_se = sqrt(vcov(fit)["stageIII", "stageIII"]),
      scale = fit$scale, median = predict(fit, type = "quantile", p = 0.5)[1:3])
}
write.csv(signif(t(sapply(c("loglogistic", "lognormal", "weibull"), one)), 10), "fits.csv")
