"""What `federate join` tells a site's operator before anything is sent."""

from collections.abc import Mapping

from crossward.federation.secure_sum.sender import MIN_SITES

_SENT = """\
Only these leave this site, and only under masks that cancel in the sum over all the sites:
  - weight updates: of the {weights} and, if it is fine-tuned, the encoder {words}
  - how many training rows there are, and whether this machine is fast enough for fine-tuning
  - validation losses, score histograms, counts by {group}, embedding moments and writing style"""
_SENT_BY_A_CODER = """\
  - how many patients have each code
  - for a code that three patients have across the sites: how many notes have it, or one of its official terms;
    in how many the built-in coder assigns it, and is right; and in how many it is the principal diagnosis
  - a (phrase, code) count and the phrase's total count, if the phrase is made of the code system's words and
    three patients here have both the phrase and the code
  - roughly how many different codes and phrases those counts are of"""
_DECLARED = """\
You have declared that each row is another patient. If that is wrong, what counts as three patients may be one."""
_HIDDEN = """\
No note, id or note vector leaves. The coordinator learns the sums over the sites, and not this site's part.
Not hidden:
  - The sums. If only this site has a label, the sum is this site's count, though it does not name the site.
    The sites get the sums too, except those of codes that fewer than three patients have.
  - This site's part, if all the other sites in the sum collude, or if a fingerprint below is not really theirs.
  - That this site takes part, how long it takes to answer, and whether it fails.
  - What the shared model has memorized. There is no differential privacy."""
_FEW_SITES = """\
With --min-sites {}, this site accepts a sum that does not hide its part: with two sites, each can work out the
other's, and with one, the coordinator sees it."""
_ROSTER = """\
The sum is over at least {} of these sites. Confirm each fingerprint with that site, not with the coordinator:"""


def declaration(
    fingerprints: Mapping[str, str], min_sites: int, *, coder: bool, word_embeddings: bool, rows_as_patients: bool
) -> str:
    """Return the list of what leaves a site, and of what is and is not hidden.

    Args:
        fingerprints: The fingerprint of each site on the roster, by name.
        min_sites: The fewest sites that this one accepts in a sum.
        coder: Whether a coder is trained, and not an assertion model.
        word_embeddings: Whether the word embeddings are trained and sent.
        rows_as_patients: Whether the table has no patient ids, so that rows are counted as patients.
    """
    words = "with its word embeddings,\n    whose sum shows which words the sites' notes contain"
    parts = [
        _SENT.format(
            weights="code vectors, the scorer" if coder else "classifier",
            words=words if word_embeddings else "without its word embeddings",
            group="chapter" if coder else "class",
        ),
        _SENT_BY_A_CODER * coder,
        _DECLARED * rows_as_patients,
        _HIDDEN,
        _FEW_SITES.format(min_sites) * (min_sites < MIN_SITES),
        _ROSTER.format(min_sites),
        *(f"  {fingerprint}  {name}" for name, fingerprint in fingerprints.items()),
    ]
    return "\n".join(filter(None, parts))
