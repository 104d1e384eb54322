"""A model's profile in the form that a secure sum adds up: the same names and shapes at every site."""

from collections import Counter
from dataclasses import replace
from typing import Any

from crossward.federation.recipes.base import SiteResult
from crossward.icd.system import CodeSystem
from crossward.models.histogram import Histogram
from crossward.models.profile import LEAVE_ONE_SITE_OUT, Moments, Profile
from crossward.models.training_sites import TrainingSites


def profile_totals(profile: Profile, width: int, histograms: tuple[str, ...] = ()) -> dict[str, Any]:
    """Return a site's profile as totals, with zeros for whatever it lacks, and without its own sites' names.

    Args:
        profile: The site's profile.
        width: The length of the encoder's embeddings, or 0 without an encoder.
        histograms: The names of validation histograms that only some sites have.
    """
    moments = profile.embeddings if profile.embeddings.count else Moments(0, (0.0,) * width, (0.0,) * width)
    validation = dict.fromkeys(histograms, Histogram()) | profile.validation
    data = replace(profile, validation=validation, embeddings=moments).to_data()
    return data | {"labels": Counter(profile.labels), "sites": {}}


def summed_profile(totals: dict[str, Any]) -> Profile:
    """Return the profile of the sites' summed totals, without the zeros that stand for what no site had."""
    profile = Profile.from_data({"validation": {}} | totals | {"sites": {}})
    validation = {
        name: histogram
        for name, histogram in profile.validation.items()
        if name != LEAVE_ONE_SITE_OUT or histogram.right.any() or histogram.wrong.any()
    }
    moments = profile.embeddings if profile.embeddings.count else Moments()
    return replace(profile, validation=validation, embeddings=moments)


def shared_coder_profile(result: SiteResult, system: CodeSystem) -> Profile:
    """Return a shared coder's profile. It has no count of a chapter in which every code is rare.

    The sites' sizes are secret, so they all count alike.
    """
    profile, chapters = summed_profile(result.validation), system.chapters(result.sums["labels"])
    labels = Counter({chapter: count for chapter, count in profile.labels.items() if chapter in chapters})
    return replace(profile, labels=labels, sites=TrainingSites.of(dict.fromkeys(result.sites, 1), fewest=1))
