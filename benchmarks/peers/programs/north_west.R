# dlnm's fit of North West England: each day's mean, and its log risk against the least.
suppressMessages({library(dlnm); library(splines)})
days <- subset(read.csv(commandArgs(trailingOnly = TRUE)[1]), region == "North West")
x <- days$tmean
shape <- list(fun = "bs", degree = 2, knots = quantile(x, c(0.1, 0.75, 0.9)), Boundary.knots = range(x))
basis <- function(x) crossbasis(x, lag = 21, argvar = shape, arglag = list(knots = logknots(21, 3)))
cb <- basis(x)
weekday <- weekdays(as.Date(days$date))
model <- glm(death ~ cb + ns(seq_along(x), round(8 * length(x) / 365.25)) + weekday, quasipoisson,
             days, na.action = na.exclude)
overall <- crosspred(cb, model, at = quantile(x, 1:99 / 100), cen = median(x))
least <- overall$predvar[which.min(overall$allfit)]
log_risk <- (cb - basis(rep(least, length(x)))) %*% coef(model)[1 + seq_len(ncol(cb))]
versions <- c(paste("R", getRversion()), paste("dlnm", packageVersion("dlnm")))
cat(jsonlite::toJSON(list(mean = unname(fitted(model))[-(1:21)], log_risk = log_risk[-(1:21)],
                          dispersion = summary(model)$dispersion, versions = versions),
                     auto_unbox = TRUE, digits = 8))
