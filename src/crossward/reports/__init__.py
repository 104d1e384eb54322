"""Results in; a table, or one self-contained HTML file, out."""
