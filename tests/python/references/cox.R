# Writes cox_survival.csv: survival's estimates and standard errors. The argument is ../shared/data.
library(survival)
read <- function(name) read.csv(file.path(commandArgs(TRUE), name))
drug <- read("wce_drug_simulated.csv.gz")
doses <- sapply(0:9, function(lag) ave(drug$dose, drug$Id, FUN = function(x) head(c(numeric(lag), x), length(x))))
miners <- read("uranium_miners_risksets.csv.gz")
radon <- as.matrix(miners[paste0("radon", 2:13)])
fits <- list(
  drug = coxph(Surv(Start, Stop, Event) ~ doses + sex + age, drug),
  drug_by_sex = coxph(Surv(Start, Stop, Event) ~ doses + age + strata(sex), drug),
  miners = coxph(Surv(rep(1, length(case)), case) ~ radon + caltime + strata(riskset), miners)
)
rows <- lapply(names(fits), function(name) {
  data.frame(model = name, name = names(coef(fits[[name]])), estimate = signif(coef(fits[[name]]), 6),
             se = signif(sqrt(diag(vcov(fits[[name]]))), 6))
})
write.csv(do.call(rbind, rows), "cox_survival.csv", row.names = FALSE, quote = FALSE)
