# What an R user would fit to Chicago's deaths on 41 lags of ozone. Arguments: a CSV file to which
# the data are copied, and the number of runs. Prints median seconds and each curve's total.
suppressMessages({library(mgcv); library(dlnm); library(splines)})
arguments <- commandArgs(trailingOnly = TRUE)
days <- chicagoNMMAPS
write.csv(days, arguments[1], row.names = FALSE)

rows <- 41:nrow(days)
Z <- model.matrix(~ ns(time, df = 98) + dow, days)[, -1]
X <- embed(days$o3, 41)
frame <- list(y = days$death[rows], X = X, L = col(X) - 1, Z = Z[rows, ])

smooth_total <- function(basis) {
  fit <- gam(y ~ s(L, by = X, bs = basis, k = 34) + Z, poisson(), frame, method = "REML")
  smooth <- fit$smooth[[1]]
  sum(PredictMat(smooth, data.frame(L = 0:40, X = 1)) %*% coef(fit)[smooth$first.para:smooth$last.para])
}

spline_total <- function() {
  basis <- crossbasis(days$o3, lag = 40, arglag = list(knots = logknots(40, nk = 3)))
  unname(crosspred(basis, glm(days$death ~ basis + Z, poisson()), at = 1, cen = 0)$allfit)
}

timed <- function(fit) {
  seconds <- numeric(as.integer(arguments[2]))
  for (run in seq_along(seconds)) seconds[run] <- system.time(total <- fit())[["elapsed"]]
  c(median(seconds), total)
}

cat(jsonlite::toJSON(digits = NA, list(
  "mgcv, adaptive smooth" = timed(function() smooth_total("ad")),
  "mgcv, P-spline" = timed(function() smooth_total("ps")),
  "dlnm with `glm`, 3 fixed knots" = timed(spline_total),
  versions = c(paste("R", getRversion()), paste("mgcv", packageVersion("mgcv")),
               paste("dlnm", packageVersion("dlnm")))
)))
