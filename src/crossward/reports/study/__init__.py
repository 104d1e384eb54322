"""The report of a generalization study. Its figures and tables are numbered as in the generalization paper."""
