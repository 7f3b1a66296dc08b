from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import cifa
from cifa.core.errors import InputError, NotApplicable, UsageError
from cifa.factors.clustering import Voxels, unit
from cifa.factors.dvr import dvr_with_interval, logan_start_min
from cifa.factors.head import Head
from cifa.factors.phases import BolusPhases
from cifa.factors.subset import tissue_clusters
from cifa.factors.theta import best_theta
from validation.ellipsoids import schedule, tissue_curves

METHODS = ["anchored", "published"]


def mean(made, region):
    return made.scan.curves[made.regions[region]].mean(axis=0, dtype=float)


def dvr(made, reference):
    return float(cifa.logan(mean(made, "cortex"), reference, made.scan.frames).dvr)


def frames_of(scan, which):
    return replace(scan, curves=scan.curves[:, which].copy(), frames=scan.frames[which])


def assert_valid(fit):
    assert fit.coefficients.min() >= 0 and fit.coefficients.sum(axis=1).max() <= 1
    assert np.isfinite(fit.factors).all() and fit.factors.min() >= 0


def test_the_default_finds_the_cerebellum_and_the_binding(patient, fit):
    assert fit.roles == ("artery", "vein", "nonspecific", "specific") and fit.verdict == "good"
    assert_valid(fit)
    assert np.average(patient.regions["cerebellum"], weights=fit.anchor) > 0.7
    cortex, cerebellum = (fit.coefficients[patient.regions[r]] for r in ("cortex", "cerebellum"))
    assert cortex[:, 3].mean() > 5 * cerebellum[:, 3].mean()


@pytest.mark.parametrize("binding", [0.0, 0.8])
def test_the_reference_free_dvr_is_logans_with_the_true_cerebellum(person, binding):
    made = person(binding=binding)
    found = dvr(made, cifa.factorize(made.scan).anchor_curves[0])
    assert found == pytest.approx(dvr(made, mean(made, "cerebellum")), rel=0.05)


def test_noise_does_not_pass_for_binding_and_the_intervals_cover(person):
    """A 95% interval misses now and then, so one of six may."""
    clean = person(binding=0.0, noise=0)
    exact, model = cifa.factorize(clean.scan), partial(cifa.logan, frames=clean.scan.frames)
    expected, found = [exact.fractions.fs_fq, dvr(clean, exact.anchor_curves[0])], []
    for noisy in (person(binding=0.0, noise=2, noise_seed=seed) for seed in range(6)):
        fit = cifa.factorize(noisy.scan)
        ratio = fit.fractions.fs_fq, fit.fractions.fs_fq_low, fit.fractions.fs_fq_high
        slope = dvr_with_interval(noisy.scan, noisy.regions["cortex"], fit.anchor_curves, model)
        found.append([ratio, slope])
    estimates, low, high = np.moveaxis(found, -1, 0)
    assert estimates.mean(axis=0) == pytest.approx(expected, abs=0.005)
    assert ((low <= expected) & (expected <= high)).sum(axis=0).min() >= 5
    assert (high - low).max() < 0.05


def test_the_published_ratio_follows_the_binding(person):
    loads = 0.0, 0.4, 0.8
    fits = [cifa.factorize(person(binding=load).scan, "published") for load in loads]
    assert np.corrcoef(loads, [fit.fractions.fs_fq for fit in fits])[0, 1] > 0.9


def test_less_flow_does_not_pass_for_binding(person):
    usual, slow = person(binding=0.0, noise=0), person(binding=0.0, noise=0, flow=0.8)
    before, after = (cifa.factorize(made.scan) for made in (usual, slow))
    expected = dvr(usual, before.anchor_curves[0])
    assert dvr(slow, after.anchor_curves[0]) == pytest.approx(expected, rel=0.02)
    assert after.fractions.fs_fq == pytest.approx(before.fractions.fs_fq, abs=0.03)


@pytest.mark.parametrize("tracer", ["PiB", "FDG"])
def test_the_artery_is_free_of_tissue(person, tracer):
    made = person(tracer=tracer, binning=2)
    fit, duration = cifa.factorize(made.scan), made.scan.frames.duration
    assert np.corrcoef(fit.artery, made.artery)[0, 1] > 0.99
    found, true = (curve @ duration / curve.max() for curve in (fit.artery, made.artery))
    assert found == pytest.approx(true, rel=0.15)
    assert 5 < fit.vein_lag_s < 14  # the phantom's is 9 s
    for j, vessel in enumerate(("artery", "vein")):
        assert fit.coefficients[made.regions[vessel], :2].mean(axis=0).argmax() == j
    assert (fit.fractions is None) == (tracer == "FDG") == any("FDG" in n for n in fit.notes)


def test_coarse_frames_get_one_blood_factor(person):
    made = person(frames=schedule([(5, 60), (5, 180), (7, 600)]))
    fit = cifa.factorize(made.scan)
    assert fit.roles == ("blood", "nonspecific", "specific") and fit.vein_lag_s is None
    assert "one blood factor" in fit.notes[0]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("count", [2, 3, 5, 6, "auto"])
def test_any_number_of_factors(patient, fit, method, count):
    other = cifa.factorize(patient.scan, method, count, cluster_size="auto")
    assert_valid(other)
    assert count in ("auto", len(other.roles)) and other.coefficients.any(axis=0).all()
    if method == "anchored":
        assert other.fractions.fs_fq == pytest.approx(fit.fractions.fs_fq, rel=0.03)


def rescaled(scan):
    return replace(scan, curves=scan.curves * np.float32(1e-6))


def rounded(scan):
    step = scan.curves.max() / 32767
    return replace(scan, curves=(scan.curves / step).round() * step)


def reoriented(scan):
    support = scan.support.transpose(2, 0, 1)[:, ::-1].copy()
    affine = scan.affine[:, [2, 0, 1, 3]] * [1, -1, 1, 1]
    curves = scan.data.transpose(2, 0, 1, 3)[:, ::-1][support]
    return replace(scan, curves=curves, support=support, affine=affine)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("change", [rescaled, rounded, reoriented])
def test_the_same_scan_stored_another_way(patient, method, change):
    before, after = (cifa.factorize(s, method) for s in (patient.scan, change(patient.scan)))
    assert after.fractions.fs_fq == pytest.approx(before.fractions.fs_fq, rel=2e-3)


@pytest.mark.parametrize("method", METHODS)
def test_threads_change_nothing(person, method, monkeypatch):
    fits = []
    for threads in ("1", "3"):
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        fits.append(cifa.factorize(person(tracer="PiB", binning=2).scan, method))
    np.testing.assert_array_equal(fits[0].coefficients, fits[1].coefficients)
    np.testing.assert_array_equal(fits[0].factors, fits[1].factors)


def test_renaming_gives_new_fractions(fit):
    swapped = fit.renamed({"specific": "nonspecific", "nonspecific": "specific"})
    assert swapped.fractions.fs_fq == pytest.approx(1 / fit.fractions.fs_fq)
    assert fit.renamed({"vein": "sinus"}).fractions == fit.fractions
    assert fit.renamed({"specific": "other"}).fractions is None
    with pytest.raises(InputError, match="spezific.*artery, vein"):
        fit.renamed({"spezific": "specific"})


@pytest.mark.parametrize("kept", [np.r_[0:24, 29:34], np.r_[0:25, 32:34], np.r_[0:17, 25:34]])
@pytest.mark.parametrize("binding", [0.0, 0.8])
def test_a_break_in_the_scan(person, binding, kept):
    scan = person(binding=binding, noise=0).scan
    broken, whole = (cifa.factorize(one).fractions for one in (frames_of(scan, kept), scan))
    assert broken.fs_fq == pytest.approx(whole.fs_fq, rel=0.03)


def test_a_slab_without_white_matter_is_taken_against_the_anchor(patient, fit):
    scan = patient.scan
    support = scan.support & np.isin(np.arange(scan.shape[2]), [10, 11])
    slab = cifa.factorize(replace(scan, curves=scan.data[support], support=support))
    assert fit.is_unmixed and not slab.is_unmixed and "too little white" in " ".join(slab.notes)
    assert np.corrcoef(slab.factors[-2], slab.anchor_curves[0])[0, 1] > 0.999


@pytest.mark.parametrize(
    ("which", "reason"),
    [(np.r_[25:34], "starts at 30 min"), (np.r_[30], "single frame"), (np.r_[0:4], "6 or more")],
)
def test_scans_that_are_not_dynamic(patient, which, reason):
    with pytest.raises(NotApplicable, match=reason):
        cifa.factorize(frames_of(patient.scan, which))


def test_a_short_scan_gets_factors_but_no_fractions(patient):
    fit = cifa.factorize(frames_of(patient.scan, np.r_[0:14]))
    assert fit.fractions is None and "ends at 7 min" in fit.notes[0]
    assert logan_start_min(patient.scan.frames, 35) == 35
    assert logan_start_min(patient.scan.frames[:28], 35) == 25


def test_a_missing_cerebellum_and_an_artefact_are_doubted(patient):
    scan = patient.scan
    support = scan.support.copy()
    support[..., :17] = False
    cut = replace(scan, curves=scan.data[support], support=support)
    assert "field of view" in cifa.factorize(cut).verdict
    bump = np.exp(-(((scan.frames.mid_min - 12) / 10) ** 2)).astype(np.float32)
    left = np.argwhere(scan.support)[:, :1] < scan.shape[0] // 2
    spoilt = replace(scan, curves=scan.curves * (1 + 2 * left * bump).astype(np.float32))
    assert "residual" in cifa.factorize(spoilt).verdict


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["uniform", "flat", "noise", "two tissues"])
@pytest.mark.parametrize("shape", [(6, 6, 6), (20, 20, 1), (5, 3, 1)])
def test_toy_images_give_a_valid_fit(patient, method, kind, shape):
    rng, count = np.random.default_rng(0), int(np.prod(shape))
    tissues = np.array([mean(patient, "cerebellum"), mean(patient, "cortex")])
    curves = {
        "uniform": tissues[np.zeros(count, int)],
        "flat": np.ones((count, 34)),
        "noise": rng.normal(1, 3, (count, 34)),
        "two tissues": tissues[2 * np.arange(count) // count],
    }[kind]
    scan = replace(patient.scan, curves=curves.astype(np.float32), support=np.ones(shape, bool))
    fit = cifa.factorize(scan, method, head=scan.support, brain=scan.support)
    assert_valid(fit)
    if kind != "noise":
        assert np.linalg.norm(fit.coefficients @ fit.factors - curves) < 0.1 * np.linalg.norm(
            curves
        )


@pytest.mark.parametrize("option", [{"method": "nmf"}, {"factors": 7}, {"theta": -1}])
def test_wrong_options(patient, option):
    with pytest.raises(UsageError, match=next(iter(option))):
        cifa.factorize(patient.scan, **option)


def test_theta_is_recovered_from_exact_curves():
    frames = schedule([(20, 6), (44, 120)])
    t, rate, theta = frames.mid_min, 0.1, 0.04
    q = t * np.exp(-rate * t)
    gap = rate - theta
    s = theta * (np.exp(-theta * t) - np.exp(-rate * t) * (1 + gap * t)) / gap**2
    found = best_theta(np.array([q + s, 0.8 * q + 2 * s]), q, BolusPhases.of(q, frames))
    assert found == pytest.approx(theta, rel=0.03)


def test_tissue_midway_between_the_extremes_does_not_merge_their_clusters(patient):
    """As in moderate amyloid, where the cortex lies between cerebellum and white matter."""
    _, cerebellum, white = ends = unit(np.array(tissue_curves(patient.scan.frames, 0, 1)))
    shares = np.r_[np.zeros(200), np.full(600, 0.5), np.ones(200)][:, None]
    noise = np.random.default_rng(0).normal(0, 0.01, (1000, ends.shape[1]))
    curves = unit(cerebellum + shares * (white - cerebellum) + noise).astype(np.float32)
    head = Head(patient.scan, patient.regions["head"], patient.regions["brain"])
    found = tissue_clusters(head, Voxels(curves, np.arange(1000)), 2, 200)
    np.testing.assert_allclose(found, ends[1:], atol=0.01)
