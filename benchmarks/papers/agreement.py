"""How closely one trained model's probabilities on a GPU agree with those on the CPU."""

from unittest.mock import patch

import numpy as np

from crossward.encoding import devices


def agreement_with_cpu(probabilities_on, decisions_of):
    """Compare the GPU's probabilities with the CPU's in float32. Return None if there is no GPU.

    Args:
        probabilities_on: Takes a device's name, and returns probabilities of shape (rows, labels).
        decisions_of: Takes probabilities, and returns the labels that they assign, as booleans of the same shape.
    """
    if (device := devices.pick_device()).type == "cpu":
        return None
    on_gpu = probabilities_on(str(device))
    with patch.object(devices, "has_bfloat16", return_value=False):
        on_cpu = probabilities_on("cpu")
    same = (decisions_of(on_gpu) == decisions_of(on_cpu)).all(1)
    return {"rows": len(same), "same": int(same.sum()), "largest_difference": float(np.abs(on_gpu - on_cpu).max())}


def report_agreement(results):
    for name, result in results.items():
        if found := result.get("agreement"):
            print(
                f"{name}: the GPU and the CPU give the same labels to {found['same']} of {found['rows']} rows. "
                f"No probability differs by more than {found['largest_difference']:.3f}."
            )
