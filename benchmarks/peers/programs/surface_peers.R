# dlnm's two ways to fit a surface without choosing knots by hand, as its documentation gives them.
suppressMessages({library(mgcv); library(dlnm); library(splines)})

versions <- c(paste("R", getRversion()), paste("mgcv", packageVersion("mgcv")),
              paste("dlnm", packageVersion("dlnm")))

# P-splines in both directions, with penalties from cbPen. `ridge` adds one on the last lags.
penalised <- function(x, y, max_lag, family, covariates = matrix(1, length(y)), ridge = FALSE) {
  cb <- crossbasis(x, lag = max_lag, argvar = list(fun = "ps", df = 9), arglag = list(fun = "ps", df = 10))
  penalty <- cbPen(cb, addSlag = if (ridge) rep(0:1, c(6, 4)))
  model <- gam(y ~ 0 + cb + covariates, family = family, paraPen = list(cb = penalty), method = "REML")
  list(cb = cb, model = model)
}

# A line or a natural spline with up to 6 equally spaced knots, by up to 6 log-spaced lag knots.
by_aic <- function(x, y, max_lag) {
  best <- NULL
  for (x_knots in 0:6) for (lag_knots in 0:6) {
    cb <- crossbasis(x, lag = max_lag,
                     argvar = if (x_knots) list(knots = equalknots(x, nk = x_knots)) else list(fun = "lin"),
                     arglag = if (lag_knots) list(knots = logknots(max_lag, nk = lag_knots)) else list(df = 2))
    model <- glm(y ~ cb, poisson())
    if (!anyNA(coef(model)) && (is.null(best) || AIC(model) < AIC(best$model))) best <- list(cb = cb, model = model)
  }
  best
}
