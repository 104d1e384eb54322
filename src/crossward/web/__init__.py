"""What the servers of `review` and `serve` share: the guard of their requests, and how they listen."""
