"""Results formatted as terminal tables or as self-contained HTML pages."""
