"""Auditing billed claims against their notes."""
