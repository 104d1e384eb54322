"""Secure aggregation: the coordinator learns the sum of the sites' values, and no site's own.

This is the pairwise masking of Bonawitz et al. (2017), with their signed keys, and without their recovery from
dropouts. One attempt at a sum has up to three requests:

1. The step's own request, such as `train`. Each site computes its `Contribution`, keeps it, and replies with a new
   X25519 key. It signs the key together with a digest of the request.
2. `sum`, which relays every site's signed key. Each site checks them against its roster, derives a secret with each
   other site, and replies with its values in fixed point, plus a mask for each pair. Of the two sites of a pair, one
   adds the mask and the other subtracts it, so the masks cancel in the sum over all the sites and in no smaller one.
3. `sketch`, if the contribution has counts with open-ended keys. Each site replies with their masked sketches.

No mask is ever revealed, so a late reply cannot be unmasked. A site takes part in sums over one set of sites only, so
no two sums differ by a site's part. The price is that a sum waits for every site of that set.

- `fixed_point` and `sketch` turn numbers and counts into unsigned integers that add up with wraparound.
- `contribution` does that for everything in one reply.
- `masks` has all the cryptography.
- `sender` is a site's side of the three requests, and `receiver` is the coordinator's.
"""
