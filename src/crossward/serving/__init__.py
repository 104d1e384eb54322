"""`serve`: coding, mentions, audit and lookup as JSON over HTTP."""
