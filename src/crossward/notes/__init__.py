"""Reading clinical notes from tables, cleaning them, splitting them into sentences, and writing results."""
