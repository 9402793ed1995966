"""CSV, workbooks, SPSS and Stata: from a file's bytes to a grid of cells."""
