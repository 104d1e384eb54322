"""Federated training: several hospitals (sites) train one model while their notes stay where they are.

The packages, from the lowest layer up:

- `protocol`: the messages and the run configuration that the coordinator and the sites exchange.
- `secure_sum`: secure aggregation, through which everything that a site computes reaches the coordinator.
- `recipes`: what each kind of model computes at a site and at the coordinator.
- `server` and `client`: the coordinator's round loop, and a site's replies to it.
- `simulation` and `deployment`: the same coordinator and sites, in one process or over the network with Flower.
"""
