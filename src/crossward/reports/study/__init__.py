"""The report of a generalization study, with the figures and tables numbered as in the paper."""
