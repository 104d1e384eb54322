"""Trains one model of each kind, alone or as one of several processes. Float32 keeps rounding small."""

import sys
from itertools import product
from pathlib import Path

from crossward import CodeSystem, CrosswardError, Settings, train
from crossward.assertion.model import network
from crossward.encoding import devices
from crossward.encoding.training_loop import Loop
from crossward.tasks.datasets.synthetic import generated_notes

encoder, out, rank = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
devices.has_bfloat16 = lambda device: False
network._DROPOUT = 0.0
notes = list(generated_notes(45, 0))
codes = sorted({code for note in notes for code in note["codes"].split(";") if code})
system = CodeSystem.from_rows("small", [(code, f"disease {code}") for code in codes])
mentions = [
    {"text": f"Bed {bed}. {cue} {disease}.", "disease": disease, "label": label}
    for bed, disease, (cue, label) in product(range(9), ("gout", "asthma"), (("Has", "Yes"), ("Lost his", "No")))
]


def killed_after_an_epoch(data, name, settings, **options):
    """And run again, so that the second process has to learn of the checkpoint from the first."""
    run = Loop.run

    def die(loop, epoch, *rest):
        if epoch == 1:
            Loop.run = run
            raise KeyboardInterrupt
        run(loop, epoch, *rest)

    Loop.run = die
    try:
        train(data, out / name, settings, **options)
    except KeyboardInterrupt:
        train(data, out / name, settings, **options)


killed_after_an_epoch(notes, "tuned", Settings(encoder=encoder, epochs=2, fine_tune=True), code_system=system)
train(notes, out / "frozen", Settings(encoder=encoder, epochs=1), code_system=system)
train(notes, out / "paper", Settings("paper", encoder, epochs=2), code_system=system)
train(mentions, out / "assertion", Settings(encoder=encoder, epochs=2), task="assertion")
try:
    train(mentions[rank:], out / "unlike", Settings(encoder=encoder, epochs=1), task="assertion")
except CrosswardError as error:
    print(error)
