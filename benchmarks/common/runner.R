# The R side of r.py: read the inputs, run code.R, write the list that it ends in.
suppressPackageStartupMessages({
  library(glmnet)
  library(survival)
})

cpu_time <- function(expression, repeats = 5, budget = 2) {
  expression <- substitute(expression)
  caller <- parent.frame()
  seconds <- c()
  while (length(seconds) == 0 || (length(seconds) < repeats && sum(seconds) < budget)) {
    start <- proc.time()
    value <- eval(expression, caller)
    seconds <- c(seconds, sum((proc.time() - start)[1:2]))
  }
  list(seconds = min(seconds), value = value)
}

local({
  for (path in Sys.glob("*.in")) {
    stream <- file(path, "rb")
    shape <- readBin(stream, "double", readBin(stream, "double"))
    values <- readBin(stream, "double", prod(shape))
    close(stream)
    if (length(shape) > 1) dim(values) <- shape
    assign(sub("\\.in$", "", path), values, envir = globalenv())
  }
  results <- source("code.R")$value
  for (name in names(results)) {
    value <- results[[name]]
    if (isS4(value)) value <- as.matrix(value)
    shape <- if (is.null(dim(value))) length(value) else dim(value)
    writeBin(as.double(c(length(shape), shape, as.double(value))), paste0(name, ".out"))
  }
})
