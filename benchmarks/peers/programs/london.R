# Times dlnm on London's deaths. Arguments: the data's CSV file, and the number of runs.
source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "surface_peers.R"))
arguments <- commandArgs(trailingOnly = TRUE)
days <- read.csv(arguments[1])
Z <- model.matrix(~ ns(time, df = 112) + dow, days)

fixed <- function() {
  cb <- crossbasis(days$tmean, lag = 21, arglag = list(knots = logknots(21, nk = 3)),
                   argvar = list(fun = "bs", degree = 2, knots = quantile(days$tmean, c(0.1, 0.75, 0.9))))
  list(cb = cb, model = glm(days$death ~ 0 + cb + Z, quasipoisson()))
}

timed <- function(run) {
  seconds <- numeric(as.integer(arguments[2]))
  for (i in seq_along(seconds)) seconds[i] <- system.time(fit <- run())[["elapsed"]]
  cb <- fit$cb
  c(median(seconds), crosspred(cb, fit$model, at = quantile(days$tmean, c(0.01, 0.99)), cen = 19.8)$allRRfit)
}

cat(jsonlite::toJSON(digits = NA, list(
  "dlnm, penalised" = timed(function() penalised(days$tmean, days$death, 21, quasipoisson(), Z)),
  "dlnm with `glm`, fixed knots" = timed(fixed),
  versions = versions
)))
