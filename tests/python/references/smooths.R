# Simulates smooths.csv, and records mgcv's fits of it. Run it in this folder.
library(mgcv)
set.seed(1)
rows <- 500
table <- data.frame(x = round(rgamma(rows, 4, 3), 3), month = sample(12, rows, TRUE))
signal <- with(table, 0.6 * sin(2 * x) + 0.4 * cos(pi * month / 6))
table$gaussian <- round(rnorm(rows, signal, 0.4), 3)
table$poisson <- rpois(rows, exp(1 + signal))
table$negbin <- rnbinom(rows, 5, mu = exp(2 + signal))
table$binomial <- rbinom(rows, 1, plogis(3 * signal))
table$gamma <- signif(rgamma(rows, 6, 6 / exp(signal)), 4)
write.csv(table, "smooths.csv", row.names = FALSE, quote = FALSE)

families <- list(gaussian = gaussian(), poisson = poisson(), negbin = nb(), binomial = binomial(),
                 gamma = Gamma("log"))
grid <- data.frame(x = seq(0.3, 3.05, 0.25), month = 1:12)
results <- lapply(names(families), function(name) {
  table$y <- table[[name]]
  model <- gam(y ~ s(x, bs = "cr", k = 20) + s(month, bs = "cc", k = 13), families[[name]], table,
               knots = list(month = 1:13), method = "REML")
  terms <- predict(model, grid, "terms", se.fit = TRUE, unconditional = TRUE)
  data.frame(family = name, term = rep(names(grid), each = 12), at = unlist(grid),
             mean = signif(c(terms$fit), 5), sd = signif(c(terms$se.fit), 4),
             edf = rep(round(summary(model)$edf, 2), each = 12))
})
write.csv(do.call(rbind, results), "smooths_mgcv.csv", row.names = FALSE, quote = FALSE)
