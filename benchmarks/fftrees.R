# Prints the CPU seconds of one FFTrees fit by cost, without its comparison models.
# Run by peers.py: Rscript fftrees.R TABLE PRICES FALSE_POSITIVE FALSE_NEGATIVE
suppressMessages(library(FFTrees))
given <- commandArgs(trailingOnly = TRUE)
patients <- read.csv(given[1])
patients$outcome <- patients$outcome == 1
prices <- as.list(read.csv(given[2]))
costs <- list(hi = 0, fa = as.numeric(given[3]), mi = as.numeric(given[4]), cr = 0)
spent <- system.time(capture.output(suppressMessages(FFTrees(
  outcome ~ ., patients,
  goal = "cost", goal.chase = "cost", goal.threshold = "cost",
  cost.outcomes = costs, cost.cues = prices, do.comp = FALSE
))))
cat(spent[["user.self"]] + spent[["sys.self"]])
