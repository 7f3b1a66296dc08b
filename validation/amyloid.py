"""Early amyloid on individual heads: each of cifa's measures beside the usual ones."""

from dataclasses import replace
from itertools import cycle

import numpy as np

from cifa.simulate.options import SCHEDULES, Motion, random_stream
from cifa.simulate.people import draw_people, draw_pose
from validation import amyloid_checks
from validation.amyloid_scores import Scored, Visit
from validation.common import NO_REAL_DATA, REAL_DATA, table
from validation.factors import varied_scanner

SEED = 33_000  # not used in development
TITLES = {
    "dvr_grey": "`dvr_grey`",
    "fs_fq": "F_S/F_Q",
    "dvr": "`dvr`",
    "dvr_cifa": "`dvr_cifa`",
    "suvr": "SUVR",
    "true_logan": "Logan, true regions",
    "svca": "SVCA",
}
WITH_INTERVALS = ("dvr_grey", "fs_fq", "dvr", "dvr_cifa", "true_logan")
_NOISE = (0.5, 1, 1.5, 2)
_YEARLY = 0.02
_POWER = 1.96 + 0.84  # 80% at a two-sided 5%

_INTRODUCTION = """\
{} people were simulated on heads 7 to 10 of SynthSeg's label maps, with PiB, 3 mm voxels and a
resolution of 5.5 mm. Every constant was set on heads 1 to 6 and the template's head. Heads 7 to 10
are not wholly unseen: with other seeds they showed two faults of the anchor. These seeds are new.
The truth is the **pure DVR**: reference Logan of cortical against cerebellar grey matter, without
blur or noise. It runs from {:.2f} to {:.2f}, and to {:.2f} in the {} negative people. Cortical flow
varies by 4% against the cerebellum's, and falls by up to 10% with amyloid.

The first four measures get the PET alone. The three baselines get the true cortex, and SUVR (50
to 70 min) and Logan the true cerebellum too. SVCA is Logan against a reference from supervised
clustering, with four classes from two other people.

A retest has new noise, pose and injection, and flow that differs by 10% in the brain and by 3%
in the cortex alone (SDs). An SD is in units of the pure DVR: it is divided by the measure's
slope over all people. The number of people is for 80% power to see a mean rise of 0.02 between
two scans."""


def measure(quick: bool = False) -> str:
    if not REAL_DATA.is_dir():
        return f"## Early amyloid\n\n{NO_REAL_DATA}\n"
    heads = sorted((REAL_DATA / "heads").glob("*.nii.gz"))
    size = (4, 2) if quick else (20, 8)
    visits, negative = cohort(heads[6:], *size)
    classes = _classes(heads[:2])
    base = [score(visit, classes, *TITLES, "lobes", "published") for visit in visits]
    pure = column(base, "pure")
    some = [*range(0, negative, 5), *range(negative + 1, len(visits), 2)]
    few = [0, 1, len(visits) - 1]
    sections = [
        "## Early amyloid",
        _INTRODUCTION.format(len(pure), pure.min(), pure.max(), pure[:negative].max(), negative),
        _comparison(visits, base, negative, classes),
        _published(base, negative),
        "### Less cortical flow",
        _flow(visits, base, negative, classes),
        "### Other cohorts",
        other_cohorts(heads[6:], size, 1 if quick else 6),
        "### Each lobe",
        _lobes(base, negative),
        "### Noise and intervals",
        _noise(visits, base, negative),
        "### A break in the scan",
        amyloid_checks.with_a_break([visits[n] for n in some[::2]]),
        "### What `dvr_grey` assumes",
        _assumptions([visits[n] for n in few], [base[n] for n in few]),
        "### Real curves",
        amyloid_checks.real_patient(),
        "### The constants",
        amyloid_checks.constants([visits[n] for n in few]),
    ]
    return "\n\n".join(sections) + "\n"


def cohort(heads, negative, positive, seed=SEED):
    """The negative people come first."""
    rng = random_stream("amyloid", seed)
    loads = [rng.permutation(np.linspace(0, 0.17, negative)), np.linspace(0.25, 0.9, positive)]
    people = draw_people(negative + positive, seed, "pib", "none", True, anatomy=heads)
    return [
        Visit(
            replace(person, amyloid=load, flow=rng.uniform(0.85, 1.1)),
            cortex_flow=rng.lognormal(0, 0.04) * (1 - 0.1 * load),
        )
        for person, load in zip(people, np.concatenate(loads))
    ], negative


def score(visit, classes, *names):
    return Scored(visit, classes).values(*names)


def column(scores, name):
    return np.array([np.ravel(one[name])[0] for one in scores])


def _r(first, second):
    return f"{np.corrcoef(first, second)[0, 1]:.3f}"


def _change(ratios):
    """The mean and the largest."""
    change = np.asarray(ratios) - 1
    return f"{change.mean():+.1%} ({change[np.abs(change).argmax()]:+.1%})"


def _classes(heads):
    people = draw_people(2, SEED + 1, motion="none", anatomy=heads)
    found = [Scored(Visit(replace(person, amyloid=0.8))).class_curves() for person in people]
    return np.mean(found, axis=0)


def _retest(visit):
    rng, person = random_stream("retest", visit.person.seed), visit.person
    pose = replace(draw_pose(rng), scale=person.pose.scale, warp_mm=person.pose.warp_mm)
    return replace(
        visit,
        person=replace(person, pose=pose, flow=person.flow * rng.lognormal(0, 0.1)),
        scanner=replace(visit.scanner, noise_seed=1),
        cortex_flow=visit.cortex_flow * rng.lognormal(0, 0.03),
        blood_seed=person.seed + 1,
    )


def _slowed(visit):
    return replace(visit, cortex_flow=0.8 * visit.cortex_flow)


def _comparison(visits, base, negative, classes):
    again = [score(_retest(visit), classes, *TITLES) for visit in visits[:negative]]
    pure, rows = column(base, "pure"), []
    for name, title in TITLES.items():
        found, is_dvr = column(base, name), name not in ("fs_fq", "suvr")
        slope = np.polyfit(pure, found, 1)[0]
        spread = np.sqrt(np.mean((column(again, name) - found[: len(again)]) ** 2)) / slope
        rows.append(
            [
                title,
                _r(pure[:negative], found[:negative]),
                _r(pure, found),
                _change(found / pure) if is_dvr else "",
                f"{spread / np.sqrt(2):.3f}",
                f"{(_POWER * spread / _YEARLY) ** 2:.1f}",
            ]
        )
    header = ["", "r, negative people", "r, all", "error: mean (worst)"]
    return table([*header, f"retest SD, {len(again)} pairs", "people needed"], rows)


def _flow(visits, base, negative, classes):
    slow = [score(_slowed(visit), classes, *TITLES) for visit in visits]
    pure, rows = column(base, "pure"), []
    for name, title in (TITLES | {"pure": "the pure DVR itself"}).items():
        found = column(base, name)
        change = (column(slow, name) - found) / np.polyfit(pure, found, 1)[0] / pure
        groups = (_change(1 + part) for part in np.split(change, [negative]))
        rows.append([title, *groups, (np.abs(change) < 0.02).sum()])
    header = ["mean (worst)", "negative people", "the others", f"under 2%, of {len(pure)}"]
    return (
        "Each person is scanned again with 20% less flow in the cortex alone. The change is in "
        "units of the pure DVR, and as a share of it.\n\n"
    ) + table(header, rows)


def _published(base, negative):
    pure, found, rng = column(base, "pure"), column(base, "published"), random_stream("", SEED)
    groups = (np.arange(negative), 9), (np.arange(negative, len(base)), 4)
    cohorts = (np.concatenate([rng.permutation(g)[:n] for g, n in groups]) for _ in range(200))
    r = [np.corrcoef(pure[drawn], found[drawn])[0, 1] for drawn in cohorts]
    return (
        "In 200 cohorts of nine negative and four other people drawn from these, as in the paper, "
        f"`published` has a median r of {np.median(r):.2f}, and a lowest of {min(r):.2f}. Among "
        f"the negative people it has r = {_r(pure[:negative], found[:negative])}."
    )


def other_cohorts(heads, size, count):
    rows, covered = [], []
    for seed in range(SEED + 10, SEED + 10 + count):
        visits, negative = cohort(heads, *size, seed)
        base = [score(visit, None, *WITH_INTERVALS, "suvr") for visit in visits]
        exact = [score(_with_noise(visit, 0), None, *WITH_INTERVALS) for visit in visits]
        covered.append([_coverage(name, exact, base) for name in WITH_INTERVALS])
        pure, grey, ratio, suvr = (column(base, n) for n in ("pure", "dvr_grey", "fs_fq", "suvr"))
        slow = column([score(_slowed(visit), None, "dvr_grey") for visit in visits], "dvr_grey")
        early = (_r(pure[:negative], found[:negative]) for found in (grey, ratio, suvr))
        flow = map(_change, np.split(slow / grey, [negative]))
        steady = (np.abs(slow / grey - 1) < 0.02).sum()
        rows.append([*early, _r(pure, ratio), _change(grey / pure), *flow, steady])
    header = ["r, negative people: `dvr_grey`", "F_S/F_Q", "SUVR", "r, all: F_S/F_Q"]
    header += ["`dvr_grey`: error, mean (worst)", "less flow: negative people", "the others"]
    header.append(f"under 2%, of {sum(size)}")
    shares = zip(WITH_INTERVALS, np.mean(covered, axis=0))
    return (
        f"A cohort's people share much of their rate constants, so here are {count} more, each "
        f"with its own.\n\n{table(header, rows)}\n\nIn these {count * sum(size)} scans, the "
        "intervals cover the result without noise as follows: "
        f"{'; '.join(f'{TITLES[name]} {share:.1%}' for name, share in shares)}."
    )


def _lobes(base, negative):
    rows = []
    for lobe in base[0]["lobes"]:
        found, pure = np.array([one["lobes"][lobe] for one in base]).T
        rows.append([lobe, _r(pure[:negative], found[:negative]), _change(found / pure)])
    return table(["`dvr_grey`", "r, negative people", "error: mean (worst)"], rows)


def _noise(visits, base, negative):
    usual = _at_noise_levels(visits, base)
    others = _at_noise_levels(
        [
            replace(visit, scanner=varied_scanner(n), person=replace(visit.person, tracer=tracer))
            for n, (visit, tracer) in enumerate(zip(visits, cycle(("pib", "florbetapir"))))
        ]
    )
    pure, rows = column(base, "pure"), []
    for name in WITH_INTERVALS:
        found, low, high = np.array([[one[name] for one in level] for level in usual[1:]]).T
        cells = [f"{_r(pure, f)}; ±{np.median(w) / 2:.3f}" for f, w in zip(found.T, (high - low).T)]
        covered = [_coverage(name, *levels) for levels in (usual, others)]
        in_negative = _r(pure[:negative], found[:negative, -1])
        rows.append([TITLES[name], *cells, in_negative, *(f"{one:.1%}" for one in covered)])
    header = ["", *(f"noise {level}" for level in _NOISE), "r, negative people, noise 2"]
    return (
        f"All {len(visits)} people, with new noise at each level. A cell gives r with the pure DVR "
        "and the intervals' median reach. Except at noise 1, negative values are set to 0. The "
        "last two columns give the share of intervals that cover the same scan's result without "
        "noise. For the last, the people lie in other scanners, with voxels of 3 to 6 mm, a "
        "resolution of 5 to 7 mm and five frame schedules, and half of them get florbetapir.\n\n"
    ) + table([*header, f"covered, of {len(visits) * len(_NOISE)}", "in other scanners"], rows)


def _at_noise_levels(visits, at_usual=None):
    """The scores without noise, and then at each level."""

    def at(noise):
        return [score(_with_noise(visit, noise), None, *WITH_INTERVALS) for visit in visits]

    return [at_usual if noise == 1 and at_usual else at(noise) for noise in (0, *_NOISE)]


def _with_noise(visit, noise):
    scanner = replace(visit.scanner, noise=noise, noise_seed=round(4 * noise))
    return replace(visit, scanner=scanner, clipped=noise not in (0, 1))


def _coverage(name, exact, *levels):
    _, low, high = np.array([[one[name] for one in level] for level in levels]).T
    truth = column(exact, name)[:, None]
    return np.mean((low <= truth) & (truth <= high))


def _assumptions(visits, base):
    def person(**changes):
        return lambda visit: replace(visit, person=replace(visit.person, **changes))

    def scanner(**changes):
        return lambda visit: replace(visit, scanner=replace(visit.scanner, **changes))

    def rates(**changes):
        return lambda visit: replace(visit, **changes)

    cases = {
        "k3 and k4, and so theta, 1.6 times as fast": rates(binding_rates=1.6),
        "white matter's k3 halved": rates(white_k3=0.5),
        "K1/k2 10% higher in the cortex": rates(cortex_k1=1.1),
        "binding of 0.15 in the cerebellum, which lowers the pure DVR too": rates(
            cerebellar_binding=0.15
        ),
        "a resolution of 4 mm": scanner(fwhm_mm=4),
        "8 mm, with 4 mm voxels and 60 s frames": scanner(
            fwhm_mm=8, voxel_mm=4, frames=SCHEDULES["coarse"]
        ),
        "10% scatter left in": scanner(scatter=0.1),
        "scalp and marrow twice as bright": person(scalp=2),
        "5 mm of motion, corrected": person(motion=Motion(5, 3)),
        "florbetapir, 90 min": lambda visit: scanner(frames=SCHEDULES["paper"])(
            person(tracer="florbetapir")(visit)
        ),
    }
    names = "dvr_grey", "true_logan"
    results = {"as above": base} | {
        title: [score(change(visit), None, *names) for visit in visits]
        for title, change in cases.items()
    }
    rows = [
        [title, *(_change(column(scores, name) / column(scores, "pure")) for name in names)]
        for title, scores in results.items()
    ]
    title = f"error in {len(visits)} people: mean (worst)"
    return table([title, *(TITLES[name] for name in names)], rows)
