"""The server side of a federation: the coordinator, which runs the rounds and never sees a note."""
