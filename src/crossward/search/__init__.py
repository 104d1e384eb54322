"""Finding a code from words, shorthand or its first characters. `lookup`, `serve` and `review` share this search."""
