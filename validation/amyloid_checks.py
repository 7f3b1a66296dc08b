"""The unmixing on a real patient's curves and across a break, and what each constant does."""

from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd

import cifa
from cifa.core.tracers import preset
from cifa.factors import anchor, anchored, ridges, subset, unmixing
from cifa.factors.head import Head
from cifa.factors.weighting import weighted_mean
from validation.amyloid_scores import Scored
from validation.common import REAL_DATA, table
from validation.joined_runs import EARLY, FRAMES, LATE

_LOBES = {
    "frontal": "FL_",
    "parietal": "PL_",
    "temporal": ("G_tem", "G_sup_temp", "Post_TL"),
    "occipital": "OL_",
    "cingulate": "G_cing",
}
# Each constant's meaning, and the two other values that it is given.
_ANCHOR = {
    (subset, "_VESSEL"): ("first pass over which a voxel is not clustered", 1.1, 2.0),
    (anchor, "SMOOTHING"): ("width of a ridge's surround, in brain radii", 0.16, 0.32),
    (anchor, "_CLUSTER"): ("a cluster's share of the brain", 0.01, 0.04),
    (anchor, "_DETAIL"): ("smoothing before the fit", 0.05, 0.12),
    (anchor, "_BULK"): ("width over which retention and depth are averaged", 0.45, 0.8),
    (anchor, "_BRIGHTEST"): ("delivery over which a voxel is no brain", 1.3, 2.0),
    (anchor, "_SOLID"): ("power of delivery in that average", 2, 6),
    (anchor, "_PLACE"): ("share of the brain in which the anchor lies", 0.08, 0.16),
    (anchor, "_ANCHOR_RIM"): ("its least delivery", 0.55, 0.7),
    (anchor, "_BESIDE"): ("most of the anchor around the cortex", 0.01, 0.1),
    (anchor, "_OUTLINE"): ("least share of brain around a ridge", 0.2, 0.5),
    (anchored, "_WHITE_SIDE"): ("white matter's side of a ridge", 0.5, 0.6),
    (anchor, "_CORE"): ("depth at which the core begins", 0.7, 0.95),
    (anchor, "_WHITEST"): ("share of the core that is slow enough for white matter", 0.08, 0.25),
}
_GREY = {
    (ridges, "FLOW_UNTIL_S"): ("end of the flow image, in s", 240, 480),
    (ridges, "_WHITE_SIDE"): ("white matter's side of a ridge", 0.45, 0.55),
    (unmixing, "_DRIFT"): ("its rise with white matter's share of the flow", 0.0, 0.2),
    (ridges, "_DEEP_WHITE"): ("purity of the deep white matter", 0.8, 0.93),
    (ridges, "_UNDILUTED"): ("its least brightness", 0.0, 0.95),
    (ridges, "_CLEAR"): ("most cortex around the cerebellum", 0.01, 0.2),
    (unmixing, "_CEREBELLUM_GREY"): ("grey share of the cerebellum's ridges", 0.75, 0.9),
    (unmixing, "_CEREBELLUM_WHITE"): ("their white share", 0.025, 0.065),
    (unmixing, "_SLOW_NONSPECIFIC"): ("the cerebellum's k3/k4", 0.25, 1.0),
    (unmixing, "_K2_PER_WASHOUT"): ("its k2 over its washout", 1.5, 3.0),
    (unmixing, "_MODEL_ERROR"): ("the model's error, which weighs the priors", 0.015, 0.06),
}


def real_patient():
    regional = cifa.read_curves(REAL_DATA / "pib/AD06.tac")
    volumes = pd.read_csv(REAL_DATA / "pib/AD06_volumes.tsv", sep="\t", index_col=0).volume_ml
    logan = partial(cifa.logan, frames=regional.frames)

    def mean(starts, ending=""):
        names = [n for n in volumes.index if n.startswith(starts) and not n.endswith("_C")]
        return np.average([regional[n + ending] for n in names], 0, volumes[names])

    def unmixed(cortex, cerebellum, white):
        curves = (np.atleast_2d(one) for one in (cortex, cerebellum, white))
        return unmixing.unmix(*curves, 0.5, regional.frames, preset("PiB").theta)

    rows = []
    for lobe, starts in _LOBES.items():
        fit = unmixed(mean(starts), mean("Cerebellum"), mean("White"))
        plain, corrected = (logan(mean(starts, e), mean("Cerebellum", e)).dvr for e in ("", "_C"))
        pure = unmixing._CEREBELLUM_GREY * mean("Cerebellum", "_C")
        share = unmixed(mean(starts, "_C"), pure, 0 * pure).share
        found = logan(fit.grey[0], fit.reference[0]).dvr
        rows.append([lobe, *(f"{x:.2f}" for x in (plain, found, corrected, share))])
        rows[-1].append(f"{fit.misfit:.1%}")
    header = ["AD06", "Logan, plain curves", "unmixed", "Logan, `_C` curves"]
    header += ["share found in the `_C` curves", "residual"]
    return (
        "GAAIN's PiB patient has regional curves, plain and corrected for partial volume with an "
        "MRI (`_C`). There is no image, so the plain curves stand in for the ridges', and only the "
        "kinetic half of `dvr_grey` is tested. In the corrected curves, the right share is 1.\n\n"
    ) + table(header, rows)


def with_a_break(visits):
    def changes(visit, noise):
        scanner = replace(visit.scanner, frames=FRAMES, noise=noise)
        whole = Scored(replace(visit, scanner=scanner)).scan
        broken, unbroken = (
            np.array([cifa.factorize(scan).fractions.fs_fq, cifa.dvr_grey(scan)["target"].dvr])
            for scan in (whole.only(EARLY | LATE), whole)
        )
        return broken - unbroken

    rows = []
    for noise in (0, 1):
        found = np.array([changes(visit, noise) for visit in visits]).T
        rows.append([noise, *(f"{x.mean():+.3f} ({max(x, key=abs):+.3f})" for x in found)])
    return (
        f"{len(visits)} people were scanned for 110 min, and 30 to 90 min was then cut out. A cell "
        "gives the mean and the largest change. With carbon-11, the late frames are very noisy.\n\n"
    ) + table(["noise", "F_S/F_Q", "`dvr_grey`"], rows)


def constants(visits):
    people = [Scored(visit) for visit in visits]
    heads = [Head(one.scan, one.masks.head, one.masks.brain) for one in people]

    def by_anchor():
        return np.array([_anchored(one, head) for one, head in zip(people, heads)])

    def by_ridges():
        fits = (cifa.dvr_grey(one.scan, warp=one.anatomy.register()) for one in people)
        return np.array([[fit["target"].dvr] for fit in fits])

    return "\n\n".join(
        [
            f"Each constant was given two other values in {len(people)} people. A cell holds the "
            "mean change in the result with each.",
            _varied(_ANCHOR, by_anchor, ["`dvr_cifa`", "F_S/F_Q"]),
            _varied(_GREY, by_ridges, ["`dvr_grey`"]),
        ]
    )


def _anchored(person, head):
    """Without the correction for noise, which would only repeat the choice."""
    curves, frames = head.wide_brain.curves, head.scan.frames
    chosen = anchor.TissueFinder(head).choose(curves)
    quick, grey, white = (weighted_mean(curves, weights)[None] for weights in chosen)
    fit = unmixing.unmix(grey, quick, white, anchored._WHITE_SIDE, frames, person.tracer.theta)
    return float(person.logan(person.true_curves[0], quick[0]).dvr), fit.binding[0]


def _varied(settings, results, titles):
    usual, rows = results(), []
    for (module, name), (meaning, *others) in settings.items():
        changes = []
        for value in others:
            with patch.object(module, name, value):
                changes.append((results() - usual).mean(axis=0))
        cells = ("{:+.3f}, {:+.3f}".format(*pair) for pair in np.transpose(changes))
        rows.append([meaning, f"{getattr(module, name):g}", "{:g}, {:g}".format(*others), *cells])
    return table(["constant", "value", "others", *titles], rows)
