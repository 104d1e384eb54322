"""Disease mentions, and whether the patient has each one."""
