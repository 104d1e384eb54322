"""Finding disease mentions in notes, and reading tables of them."""
