"""Rules that find negation, uncertainty, history and family context."""
