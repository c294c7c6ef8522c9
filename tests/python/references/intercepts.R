# Simulates intercepts.csv, and records lme4's fits of it. Run it in this folder.
library(lme4)
set.seed(1)
rows <- 1500
table <- data.frame(x = round(rnorm(rows), 2), clinic = sample(80, rows, TRUE), week = sample(50, rows, TRUE))
signal <- with(table, 0.3 * x + rnorm(80, 0, 0.6)[clinic] + rnorm(50, 0, 0.3)[week])
table$gaussian <- round(rnorm(rows, signal, 0.7), 2)
table$poisson <- rpois(rows, exp(1 + signal))
write.csv(table, "intercepts.csv", row.names = FALSE, quote = FALSE)

models <- list(gaussian = lmer(gaussian ~ x + (1 | clinic) + (1 | week), table),
               poisson = glmer(poisson ~ x + (1 | clinic) + (1 | week), table, poisson))
results <- lapply(names(models), function(name) {
  fixed <- coef(summary(models[[name]]))
  spreads <- as.data.frame(VarCorr(models[[name]]))
  clinics <- ranef(models[[name]])$clinic
  data.frame(family = name,
             parameter = c("Intercept", "x", sub("sd.Residual.", "sigma", sprintf("sd(%s)", spreads$grp)),
                           sprintf("(1 | clinic)[%s]", rownames(clinics))),
             mean = signif(c(fixed[, 1], spreads$sdcor, clinics[, 1]), 4),
             sd = signif(c(fixed[, 2], rep(NA, nrow(spreads) + nrow(clinics))), 4))
})
write.csv(do.call(rbind, results), "intercepts_lme4.csv", row.names = FALSE, quote = FALSE, na = "")
