# mgcv's quickest fit of the districts. Arguments: the table, the edges and the number of runs.
# Prints median seconds, the total effect and its standard error.
suppressMessages(library(mgcv))
arguments <- commandArgs(trailingOnly = TRUE)
months <- read.csv(arguments[1])
edges <- read.csv(arguments[2])
months$X <- sapply(0:6, function(lag) ave(months$x, months$district, FUN = function(x) c(rep(NA, lag), x)[seq_along(x)]))
months <- months[!is.na(months$X[, 7]), ]
months$area <- months$own <- factor(months$district)
months$state <- factor(months$state)
months$shock <- factor(paste(months$state, months$date))
areas <- levels(months$area)
map <- list(nb = setNames(lapply(areas, function(a) match(c(edges$b[edges$a == a], edges$a[edges$b == a]), areas)), areas))

seconds <- numeric(as.integer(arguments[3]))
for (run in seq_along(seconds)) seconds[run] <- system.time(
  model <- bam(y ~ X + s(month, bs = "cc", k = 8, by = state, id = 1) + s(shock, bs = "re") +
                 s(area, bs = "mrf", xt = map) + s(own, bs = "re") + offset(log(population)),
               nb(), months, knots = list(month = c(0.5, 12.5)), discrete = TRUE)
)[["elapsed"]]

cat(jsonlite::toJSON(digits = NA, list(
  bam = c(median(seconds), sum(coef(model)[2:8]), sqrt(sum(vcov(model)[2:8, 2:8]))),
  versions = c(paste("R", getRversion()), paste("mgcv", packageVersion("mgcv")))
)))
