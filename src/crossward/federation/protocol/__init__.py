"""What the coordinator and the sites exchange."""
