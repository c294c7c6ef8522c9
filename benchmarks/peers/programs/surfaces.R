# Fits simulated Poisson series. The argument is a JSON file with x, y, max_lag, at and reference.
# Prints each peer's surface and standard errors, with a row for each exposure in `at`.
source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "surface_peers.R"))
cases <- jsonlite::fromJSON(commandArgs(trailingOnly = TRUE)[1], simplifyDataFrame = FALSE)

fits <- lapply(cases, function(case) {
  surface <- function(fit) {
    cb <- fit$cb
    predicted <- crosspred(cb, fit$model, at = case$at, cen = case$reference)
    list(mean = unname(predicted$matfit), se = unname(predicted$matse))
  }
  list("dlnm, AIC" = surface(by_aic(case$x, case$y, case$max_lag)),
       "dlnm, penalised" = surface(penalised(case$x, case$y, case$max_lag, poisson())),
       "dlnm, penalised with ridge" = surface(penalised(case$x, case$y, case$max_lag, poisson(), ridge = TRUE)))
})
cat(jsonlite::toJSON(list(fits = fits, versions = versions), digits = NA))
