"""A federation simulated in one process."""
