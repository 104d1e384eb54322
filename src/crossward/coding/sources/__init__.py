"""The sources of evidence that suggest a trained coder's candidates."""
