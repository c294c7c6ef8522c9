# What an R user would run for each whole analysis, by the fastest route found. Arguments: the
# data's folder, the analysis, and the number of runs. Prints the median seconds and the result.
suppressMessages({library(mgcv); library(dlnm); library(splines); library(survival); library(gnm)})
arguments <- commandArgs(trailingOnly = TRUE)
read <- function(name) read.csv(file.path(arguments[1], name))

analyses <- list(
  chicago = function() {
    days <- read("chicago.csv")
    days$X <- unclass(tsModel::Lag(days$o3, 0:40))
    days$L <- col(days$X) - 1
    model <- bam(death ~ s(L, by = X, bs = "ps", k = 15) + ns(time, 98) + dow, quasipoisson, days)
    smooth <- model$smooth[[1]]
    100 * sum(PredictMat(smooth, data.frame(L = 0:40, X = 1)) %*% coef(model)[smooth$first.para:smooth$last.para])
  },
  london = function() {
    days <- read("london.csv")
    cb <- crossbasis(days$tmean, lag = 21, argvar = list(fun = "ps", df = 9), arglag = list(fun = "ps", df = 10))
    model <- gam(death ~ cb + ns(time, 112) + dow, quasipoisson, days, paraPen = list(cb = cbPen(cb)), method = "REML")
    crosspred(cb, model, at = quantile(days$tmean, c(0.01, 0.99)), cen = 19.8)$allRRfit[[1]]
  },
  small_areas = function() {
    days <- read("london_msoa.csv.gz")
    date <- as.POSIXlt(as.Date(days$date))
    days$stratum <- factor(paste(days$msoa, date$year, date$mon))
    days$season <- ns(date$yday, df = 3)
    days$year <- factor(date$year)
    days$dow <- factor(date$wday)
    days$cb <- cb <- crossbasis(days$tmean, lag = 3, group = paste(days$msoa, date$year), arglag = list(knots = 1),
                                argvar = list(knots = quantile(days$tmean, c(0.5, 0.9))))
    days <- days[ave(days$death, days$stratum) > 0, ]
    model <- gnm(death ~ cb + season:year + dow, eliminate = stratum, data = days, family = quasipoisson)
    crosspred(cb, model, cen = 16, at = c(20, 24, 26))$allRRfit[["24"]]
  },
  miners = function() {
    sets <- read("uranium_miners_risksets.csv.gz")
    basis <- function(name) crossbasis(as.matrix(sets[paste0(name, 2:40)]), lag = c(2, 40), argvar = list(fun = "lin"),
                                       arglag = list(fun = "bs", degree = 2, knots = 13.3))
    radon <- basis("radon")
    smoke <- basis("smoke")
    crosspred(radon, clogit(case ~ radon + smoke + caltime + strata(riskset), sets), at = 100, cen = 0)$allfit[[1]]
  },
  follow_up = function() {
    rows <- read("follow_up.csv")
    history <- sapply(0:30, function(lag) c(numeric(lag), rows$x)[seq_len(nrow(rows))] * (rows$step >= lag))
    cb <- crossbasis(history, lag = 30, argvar = list(fun = "lin"), arglag = list(knots = logknots(30, 3)))
    crosspred(cb, coxph(Surv(step, step + 1, event) ~ cb + age, rows), at = 1, cen = 0)$allfit[[1]]
  }
)

seconds <- numeric(as.integer(arguments[3]))
for (run in seq_along(seconds)) seconds[run] <- system.time(result <- analyses[[arguments[2]]]())[["elapsed"]]
packages <- c("mgcv", "dlnm", "gnm", "survival")
cat(jsonlite::toJSON(digits = NA, auto_unbox = TRUE, list(
  seconds = median(seconds), result = result,
  versions = c(paste("R", getRversion()), paste(packages, sapply(packages, function(name) format(packageVersion(name)))))
)))
