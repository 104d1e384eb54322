"""Linking a diagnostic statement to ICD-10-CM codes: its condition first, then the modifiers."""
