"""The factor analysis against simulated truth and real curves."""

from dataclasses import replace
from functools import partial

import numpy as np

import cifa
from cifa.core.tracers import preset
from cifa.factors.regional import factorize_curves
from cifa.files.tables import read_curves
from cifa.simulate.cohort import COHORT_SCANNER
from cifa.simulate.head import paint
from cifa.simulate.options import SCHEDULES, Motion, Person, Scanner, schedule
from cifa.simulate.people import draw_people
from validation.common import NO_REAL_DATA, REAL_DATA, table
from validation.factor_scores import METHODS, ellipsoid, score, score_person, simulated

FIRST_SEED = 8000  # the method was developed on seeds under 100
FRAMES = {
    "15 s": SCHEDULES["paper"],
    "5 s": SCHEDULES["fine"],
    "10 s, 70 min": schedule((9, 10), (5, 30), (6, 60), (12, 300)),
    "30 s": schedule((6, 30), (7, 60), (4, 300), (6, 600)),
    "60 s": SCHEDULES["coarse"],
}
ANCHORED = ("anchored",)


def measure(quick: bool = False) -> str:
    people = 6 if quick else 13
    usual = [
        _cohort(FIRST_SEED + n, COHORT_SCANNER, people, False) for n in range(1 if quick else 5)
    ]
    scanners = [varied_scanner(n) for n in range(2 if quick else 20)]
    varied = [_cohort(FIRST_SEED + 100 + n, s, people, True) for n, s in enumerate(scanners)]
    other = [_ellipsoid_cohort(FIRST_SEED + 200 + n, people) for n in range(1 if quick else 4)]
    sections = [
        "## Factor analysis",
        _INTRODUCTION,
        f"Each cohort has {people} people{', since this is the short run, `--quick`' * quick}.",
        "### Simulated: the default cohort",
        _usual_table(usual),
        f"### Simulated: {len(varied)} varied cohorts",
        _VARIED,
        _summary(varied, scanners),
        _by_schedule(varied),
        "### Simulated: a second phantom",
        _SECOND.format(len(other)),
        _summary(other),
        "### Simulated: a 20% drop in flow, without amyloid",
        _flow(2 if quick else 8),
        "### Simulated: where the anchored method fails",
        _failures(),
        "### Real data",
        _real() if REAL_DATA.is_dir() else NO_REAL_DATA,
    ]
    return "\n\n".join(sections) + "\n"


_INTRODUCTION = """\
Every method gets the masks found in the PET and no anatomy. The heads lie still. NMF is
scikit-learn's, with 200 iterations and the published method's naming. Those two have no anchor, so
their DVR takes the most nonspecific 5% of the brain as its reference. They have no intervals.

There are three truths for a DVR. The **kinetic** one is that of pure grey matter, and F_S/F_Q is
correlated with it. The **blurred** one is the same after partial volume. The **Logan** one is
reference Logan with the true cerebellar grey on the noise-free image: the best that the usual
analysis can do, and the truth that the reference-free DVR aims at."""
_VARIED = """\
The cohorts vary in noise (0.5 to 2 times the usual), voxel size (3 to 6 mm), resolution (5 to
7 mm), frame schedule and rate constants."""
_SECOND = """\
{} cohort(s) of ellipsoid heads with another input function and other rate constants
(`validation/ellipsoids.py`). Their arteries are 4.5 to 6.5 mm wide. Other seeds of both phantoms
were used to develop the method."""


def varied_scanner(n):
    frames = list(FRAMES.values())[n % 5]
    voxel_mm, fwhm_mm = (4, 5, 3, 6, 4, 3.5, 5)[n % 7], (6, 5, 7)[n % 3]
    return Scanner(voxel_mm, frames=frames, fwhm_mm=fwhm_mm, noise=(1, 2, 0.5, 1.5)[n % 4])


def _cohort(seed, scanner, people, vary):
    drawn = draw_people(people, seed, motion="none", vary_kinetics=vary)
    return [score_person(partial(simulated, person, scanner)) for person in drawn]


def _ellipsoid_cohort(seed, people):
    rng = np.random.default_rng(seed)
    scanner = {"noise": (1, 2, 0.5, 1.5)[seed % 4], "fwhm_mm": rng.uniform(5, 7)}

    def person(patient):
        return {
            "seed": int(rng.integers(100, 2**31)),
            "binding": rng.uniform(*((0.5, 1.2) if patient else (0, 0.12))),
            "flow": rng.uniform(*((0.82, 1) if patient else (0.95, 1.05))),
            "artery_mm": rng.uniform(4.5, 6.5),
        }

    drawn = [person(n < round(people * 4 / 13)) for n in range(people)]
    return [score_person(partial(ellipsoid, **options, **scanner)) for options in drawn]


def _column(cohorts, method, key):
    return np.array([person[method][key] for cohort in cohorts for person in cohort], dtype=float)


def _r(cohort, method, key="fs_fq"):
    return np.corrcoef(_column([cohort], method, key), _column([cohort], method, "true"))[0, 1]


def _usual_table(cohorts):
    rows = [[method, *(f"{_r(cohort, method):.3f}" for cohort in cohorts)] for method in METHODS]
    header = [
        "r of F_S/F_Q with the kinetic DVR",
        *(f"cohort {n + 1}" for n in range(len(cohorts))),
    ]
    return table(header, rows)


def _summary(cohorts, scanners=None):
    def correlation(method, key="fs_fq"):
        found = [_r(cohort, method, key) for cohort in cohorts]
        return f"{np.median(found):.3f} ({np.min(found):.3f})"

    def dvr(truth, method, key="dvr"):
        error = _column(cohorts, method, key) / _column(cohorts, method, truth) - 1
        return f"{np.mean(np.abs(error) < 0.05):.1%} ({error.mean():+.1%} ± {error.std():.1%})"

    def share(key):
        return f"{_column(cohorts, 'anchored', key).mean():.1%}"

    truths = {"Logan": "logan", "kinetic": "true"} | ({"blurred": "blurred"} if scanners else {})
    rows = [["r of F_S/F_Q: median (lowest)", *map(correlation, METHODS)]]
    rows.append(["the same, summed over the brain mask", correlation("anchored", "fs_fq_brain")])
    rows.append(["the same, over the head", *(correlation(m, "fs_fq_head") for m in METHODS)])
    rows.append(["r of the reference-free DVR", *(correlation(m, "dvr") for m in METHODS)])
    for name, truth in truths.items():
        title = f"cortical DVR within 5% of the {name} truth (mean error ± SD)"
        rows.append([title, *(dvr(truth, method) for method in METHODS)])
    if scanners:
        title = "for comparison: Logan with the true regions, against the blurred truth"
        rows.append([title, dvr("blurred", "anchored", "noisy_logan")])
        noisy = [cohort for cohort, scanner in zip(cohorts, scanners) if scanner.noise == 2]
        worst = np.abs(_column(noisy, "anchored", "map_error")).max()
        rows.append(
            ["the DVR map's cortical mean against the region's, at noise 2: worst", f"{worst:.1%}"]
        )
    else:
        rows += _blood_rows(cohorts)
    rows.append(["F_S/F_Q's interval covers the noise-free result", share("fs_fq_covered")])
    rows.append(["the DVR's interval covers the noise-free result", share("dvr_covered")])
    rows.append(["verdict `good`", share("good")])
    return table(["", *METHODS], [row + [""] * (4 - len(row)) for row in rows])


def _blood_rows(cohorts, prefix=""):
    def fit(method):
        r = _column(cohorts, method, "artery_r")
        return f"{np.mean(r >= 0.99):.1%} (median {np.nanmedian(r):.3f})"

    def area(method):
        error = _column(cohorts, method, "area_error")
        return f"{np.mean(np.abs(error) < 0.15):.1%} (median error {np.nanmedian(error):+.0%})"

    later = (f"{_column(cohorts, method, 'vein_later').mean():.1%}" for method in METHODS)
    return [
        [f"{prefix}artery's r ≥ 0.99", *map(fit, METHODS)],
        [f"{prefix}its area for a given peak within 15%", *map(area, METHODS)],
        [f"{prefix}a vein is found and peaks later", *later],
    ]


def _by_schedule(cohorts):
    kinds = [list(FRAMES)[n % 5] for n in range(len(cohorts))]
    groups = {"5 to 15 s": ("5 s", "15 s", "10 s, 70 min"), "30 s": ("30 s",), "60 s": ("60 s",)}
    rows = []
    for name, members in groups.items():
        if chosen := [cohort for cohort, kind in zip(cohorts, kinds) if kind in members]:
            rows += _blood_rows(chosen, f"{name}: ")
    return table(["share of scans, by the length of the first frames", *METHODS], rows)


def _flow(count):
    def whole_brain(seed, flow):
        return simulated(Person(seed, flow=flow, population=seed), Scanner(4), noisy=False)

    def cortex_alone(seed, flow):
        return ellipsoid(noisy=False, seed=seed, flow=flow)

    rows = []
    for name, make in {
        "whole brain": whole_brain,
        "cortex alone (ellipsoids)": cortex_alone,
    }.items():
        twins = [[score(make(FIRST_SEED + n, flow)) for flow in (1, 0.8)] for n in range(count)]

        def pairs(method, key, twins=twins):
            return np.array([[scores[method][key] for scores in twin] for twin in twins]).T

        changes = (np.divide(*pairs(method, "dvr")[::-1]) - 1 for method in METHODS)
        cells = (f"{c.mean():+.1%} ({c[np.abs(c).argmax()]:+.1%})" for c in changes)
        rows.append([f"{name}: change in DVR, mean (largest)", *cells])
        ratios = ("{:.2f} to {:.2f}".format(*pairs(m, "fs_fq").mean(axis=1)) for m in METHODS)
        rows.append([f"{name}: mean F_S/F_Q", *ratios])
    return table([f"{count} pairs without noise", *METHODS], rows)


def _failures():
    patient, scanner = Person(FIRST_SEED, amyloid=0.8), Scanner(4)
    usual = simulated(patient, scanner)
    cut = simulated(patient, replace(scanner, neck_mm=-55))
    cases = {
        "an ordinary patient, for comparison": usual,
        "the field of view ends 55 mm above the cerebellum's base": cut,
        "10 mm of motion, left uncorrected": simulated(
            replace(patient, motion=Motion(10, 5)), scanner
        ),
        "a scalp three times as hot": simulated(replace(patient, scalp=3), scanner),
        "severe atrophy": simulated(replace(patient, atrophy=1), scanner),
        "no neck in view": simulated(patient, replace(scanner, neck_mm=0)),
        "arteries of 3.5 mm (ellipsoids)": ellipsoid(seed=FIRST_SEED, artery_mm=3.5),
        "arteries of 8 mm (ellipsoids)": ellipsoid(seed=FIRST_SEED, artery_mm=8),
    }
    rows = []
    for name, case in cases.items():
        found, truth = score(case, ANCHORED)["anchored"], (usual if case is cut else case).logan_dvr
        errors = f"{found['dvr'] / truth - 1:+.1%}", f"{found['area_error']:+.0%}"
        rows.append([name, *errors, "good" if found["good"] else "doubted"])
    return table(
        ["one scan each", "DVR against Logan's", "artery's area per peak", "verdict"], rows
    )


def _real():
    rows = [
        _real_table("PiB patient, 86 regions", "pib/AD06.tac", "PiB", "Cerebellum_l", 86),
        _real_table("the same in lobes", "pib/AD06_lobes.csv", "PiB", "cerebellum"),
        *(
            _real_table(f"DASB, {s}", f"dasb/sub-01_ses-{s}_pvc-nopvc_desc-mc_tacs.tsv", "DASB")
            for s in ("baseline", "rescan")
        ),
    ]
    header = ["curves", "anchor", "r with Logan's DVR", "median ratio to it", "r of C_q + C_s"]
    note = "Both DVRs are Logan slopes, so r is near 1 for any sound anchor. The ratio tests it."
    return "\n\n".join([table(header, rows), note, _painted(), _slice()])


def _real_table(title, path, tracer, reference="reference", count=None):
    regional = read_curves(REAL_DATA / path)
    names, curves = list(regional.names[:count]), regional.curves[:count]
    found = factorize_curves(names, curves, regional.frames, tracer)
    known = preset(tracer)
    k2prime = known.k2prime if known.logan_uses_k2prime else None
    dvr = cifa.logan(curves, curves[names.index(reference)], regional.frames, k2prime=k2prime).dvr
    r = np.corrcoef([dvr, found["DVR"], found["nonspecific"] + found["specific"]])[0]
    anchor = ", ".join(f"`{name}`" for name, weight in zip(names, found["anchor"]) if weight > 0.5)
    return [title, anchor, f"{r[1]:.4f}", f"{np.median(found['DVR'] / dvr):.3f}", f"{r[2]:.3f}"]


def _painted():
    regional = read_curves(REAL_DATA / "pib/AD06_lobes.csv")
    curve = dict(zip(regional.names, regional.curves))
    regions = {"head": 0.15 * curve["whitematter"], "brain": curve["whitematter"]}
    regions |= {"cerebral_cortex": curve["totalcortical"], "striatum": curve["deep"]}
    regions |= {lobe: curve[lobe] for lobe in ("frontal", "temporal", "parietal", "occipital")}
    scan, _ = paint(
        regions | {"cerebellar_grey": curve["cerebellum"]}, Scanner(frames=regional.frames)
    )
    references = cifa.factorize(scan).anchor_curves[0], curve["cerebellum"]
    found, expected = (
        cifa.logan(curve["totalcortical"], r, regional.frames).dvr for r in references
    )
    return (
        f"With the patient's lobes painted on a simulated head, the cortical DVR is {found:.3f} "
        f"against the anchor and {expected:.3f} against the cerebellum."
    )


def _slice():
    scan = cifa.load(REAL_DATA / "pet-slice/slice_pet.nii.gz")
    level = scan.curves @ scan.frames.duration
    bright, posterior = level > 0.6 * level.max(), np.argwhere(scan.support)[:, 1] < 42
    fits = [cifa.factorize(scan, method).coefficients[:, 2:] for method in METHODS[:2]]
    rows = [
        [name, *(f"{fit[bright & side, 1].sum() / fit[bright & side].sum():.0%}" for fit in fits)]
        for name, side in {"cerebellum": posterior, "temporal lobes": ~posterior}.items()
    ]
    return table(["the real slice: specific share of the tissue", *METHODS[:2]], rows)
