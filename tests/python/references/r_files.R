# Writes the R files in ../inputs. Run it from there.
days <- data.frame(
  date = as.Date("2020-01-01") + c(0:2, NA),
  at = as.POSIXct("2020-03-28 12:00", tz = "Europe/London") + 86400 * c(0:2, NA),
  city = c("Z\u00fcrich", "Bern", NA, "Bern"),
  dose = factor(c("low", "high", NA, "low"), c("low", "high")),
  deaths = c(3L, NA, 5L, -999L),
  ozone = c(0, 1.5, NA, -2.25),
  wet = c(TRUE, FALSE, NA, TRUE)
)
class(days) <- c("tbl_df", "tbl", "data.frame")
saveRDS(days, "days.rds")
others <- data.frame(x = 1:3)
save(days, others, file = "days.RData", compress = "xz")
saveRDS(1:3, "numbers.rds", compress = "bzip2")
