# Fits mgcv's adaptive smooth to Gaussian series. The argument is a JSON file with x, y and max_lag.
suppressMessages(library(mgcv))
cases <- jsonlite::fromJSON(commandArgs(trailingOnly = TRUE)[1], simplifyDataFrame = FALSE)

curves <- lapply(cases, function(case) {
  X <- embed(case$x, case$max_lag + 1)
  frame <- list(y = tail(case$y, nrow(X)), X = X, L = col(X) - 1)
  fit <- gam(y ~ s(L, by = X, bs = "ad", k = 34), data = frame, method = "REML")
  smooth <- fit$smooth[[1]]
  basis <- PredictMat(smooth, data.frame(L = 0:case$max_lag, X = 1))
  drop(basis %*% coef(fit)[smooth$first.para:smooth$last.para])
})
versions <- c(paste("R", getRversion()), paste("mgcv", packageVersion("mgcv")))
cat(jsonlite::toJSON(list(curves = curves, versions = versions), digits = NA))
