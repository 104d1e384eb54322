"""The client side of a federation: a site, which holds the notes and answers the coordinator."""
