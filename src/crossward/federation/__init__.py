"""Training across hospitals: rounds and sites. Flower is imported only in `federation.flower`."""
