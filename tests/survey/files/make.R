# Writes the R files beside it, which are made-up data. Needs the packages haven and tibble.
survey <- tibble::tibble(
  region = factor(c("Nord", "Süd", "Nord", "Süd", NA, "Nord")),
  day = as.Date(c("2004-05-31", "2004-06-01", "2005-01-01", "2005-02-01", NA, "2005-03-01")),
  moment = as.POSIXct("2004-12-31 23:30", tz = "America/New_York") + 0:5,
  taxes = haven::labelled_spss(
    c(1, 2, 3, 8, NA, 97), c(cut = 1, keep = 2, raise = 3, unsure = 8),
    na_values = 8, na_range = c(90, 99), label = "Taxes"
  ),
  trust = haven::labelled(c(1L, 2L, NA, 2L, 1L, 1L), c(no = 1L, yes = 2L)),
  worry = ordered(c("low", "high", "medium", "low", NA, "high"), c("low", "medium", "high")),
  voted = c(TRUE, FALSE, NA, TRUE, TRUE, FALSE),
  count = c(1L, NA, 3L, 4L, 5L, 6L),
  name = c("a", NA, "é", "d", "e", "f")
)
other <- data.frame(x = 1:2)
saveRDS(survey, "survey.rds")
save(survey, other, file = "two.RData")
