# The first stage of Gasparrini and others (The Lancet 2015), for each city of a CSV file.
suppressMessages({library(dlnm); library(splines)})
cities <- read.csv(commandArgs(trailingOnly = TRUE)[1])

times <- system.time(for (days in split(cities, cities$city)) {
  cb <- crossbasis(days$x, lag = 21, arglag = list(knots = logknots(21, 3)),
                   argvar = list(fun = "bs", degree = 2, knots = quantile(days$x, c(0.1, 0.75, 0.9))))
  model <- glm(y ~ cb + ns(seq_along(y), 112), quasipoisson, days)
  crossreduce(cb, model, cen = median(days$x))
})
versions <- c(paste("R", getRversion()), paste("dlnm", packageVersion("dlnm")))
cat(jsonlite::toJSON(list(seconds = times[["user.self"]] + times[["sys.self"]], versions = versions),
                     auto_unbox = TRUE))
