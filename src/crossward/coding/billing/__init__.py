"""Coding a note as it would be billed: gather its diagnoses, decide which are reported, and put them in order."""
