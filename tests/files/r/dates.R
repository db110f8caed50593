# Writes dates.rds, beside this file.
visits <- data.frame(id = c("a", "b", "c"), seen = as.Date(c("2020-03-01", NA, "1960-01-02")))
visits$whole <- structure(c(1L, NA, 3L), class = c("IDate", "Date"))
visits$drawn <- as.POSIXct(c("2020-03-01 08:30:00", NA, NA), tz = "UTC")
visits$days <- visits$seen - as.Date("2020-01-01")
saveRDS(visits, "dates.rds")
