"""`pick`: which rows to label next."""
