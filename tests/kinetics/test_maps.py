"""The DVR map, its interval and the FDG maps, on phantoms with known kinetics."""

from functools import partial

import numpy as np
import pytest
from scipy import ndimage
from sklearn.metrics import silhouette_score

from cifa.core.errors import NotApplicable
from cifa.core.scan import Scan
from cifa.kinetics.clusters import cluster_voxels
from cifa.kinetics.fdg import fdg_maps, recorded_glucose
from cifa.kinetics.interval import dvr_interval
from cifa.kinetics.lls import clls
from cifa.kinetics.logan import logan
from cifa.kinetics.logan_map import logan_map
from validation import kinetics_simulated as simulated
from validation import kinetics_truth as known
from validation.kinetics_errors import map_coverage
from validation.kinetics_real import real_plasma_error

FDG_CURVES = known.tissue(known.FDG_RATES, known.FDG_FRAMES, known.fdg_plasma)
PLASMA = known.input_of(known.fdg_plasma)


def test_noise_biases_plain_logan_and_not_the_map():
    scores = simulated.logan_phantom(seed=1, last_cv=0.4, noise_fwhm_mm=6)
    assert scores["plain"] < -0.08
    assert abs(scores["map"]) < 0.03


def test_without_noise_the_map_is_logan_up_to_each_edge():
    curves = known.tissue(known.AMYLOID_RATES, known.LONG_FRAMES, known.parent_plasma)
    scan = known.ellipsoids(curves, known.LONG_FRAMES, known.C11_S, 0, 0, voxel_mm=8).scan
    scan.curves[5] = 0
    plain, mapped = logan(scan.curves, curves[3], scan.frames), logan_map(scan, curves[3])
    assert mapped.unfitted == 1
    np.testing.assert_allclose(mapped.dvr, plain.dvr, rtol=0.015)


def test_the_maps_errors_cover_the_noise_free_dvr():
    assert 0.9 <= map_coverage(0.3, voxel_mm=10) <= 0.98


def test_the_interval_covers_the_noise_free_result():
    covered = [
        simulated.logan_phantom(seed, 0.3, 10, voxel_mm=10)["covered"] for seed in range(120)
    ]
    assert 0.89 < np.mean(covered) < 0.99


def test_the_interval_allows_for_noise_that_a_small_regions_parts_share():
    rng, frames = np.random.default_rng(0), known.FDG_FRAMES
    curve = 100 * np.exp(-frames.mid_min / 60)
    deviation = frames.weights(curve) ** -0.5
    support, target = np.ones((24, 12, 12), bool), np.arange(24 * 144) < 12 * 144
    model, found = partial(logan, frames=frames, start_min=20), []
    for _ in range(300):
        noise = ndimage.gaussian_filter(
            rng.normal(size=(*support.shape, len(frames))), (1, 1, 1, 0)
        )
        curves = (curve + 30 * deviation * noise[support]).astype(np.float32)
        found.append(dvr_interval(Scan(curves, support, np.eye(4), frames), target, ~target, model))
    low, high = np.transpose(found)
    assert np.mean(high - low) / (2 * 1.96) == pytest.approx(np.std((low + high) / 2), rel=0.1)


@pytest.mark.parametrize(("last_cv", "k3_below"), [(0.10, 0.042), (0.15, 0.03)])
def test_noise_biases_lls_and_not_clls(last_cv, k3_below):
    plain, clustered = simulated.cluster_means(last_cv, seed=1)
    assert plain["K1"] < 0.125 and plain["k2"] < 0.07 and plain["k3"] < k3_below
    assert clustered["Ki"] == pytest.approx(0.05, rel=0.02)
    assert clustered == pytest.approx({"K1": 0.13, "k2": 0.08, "k3": 0.05, "Ki": 0.05}, rel=0.06)


def test_a_voxel_unlike_its_cluster_keeps_its_own_rates():
    rates = np.array([[0.169, 0.08, 0.05, 0, 0], [0.15, 0.1, 0.15, 0, 0], [0.2, 0.3, 0.15, 0, 0]])
    mean, *voxels = known.tissue(
        [[0.13, 0.08, 0.05, 0, 0], *rates], known.FDG_FRAMES, known.fdg_plasma
    )
    fit = clls(voxels, PLASMA, known.FDG_FRAMES, cluster_curves=mean[None])
    np.testing.assert_allclose([fit.k1, fit.k2, fit.k3], rates.T[:3], rtol=0.02)
    np.testing.assert_allclose(fit.ki, known.influx(rates), rtol=0.01)


def test_clls_beats_patlak_and_lls_at_high_noise():
    scores = simulated.fdg_phantom(seed=1, last_cv=0.15)
    assert abs(scores["bias"]) < 0.05 and abs(scores["lesion"]) < 0.1
    assert scores["rmse_ratio"] < 0.5
    for rate, margin in {"K1": 0.19, "k2": 0.15, "k3": 0.34, "Ki": 0.9}.items():
        assert scores[f"{rate}_local"] > margin


def test_a_real_plasma_curve_gives_the_true_ki(real_data):
    assert abs(real_plasma_error(real_data, voxel_mm=6)) < 0.05


def test_clusters_follow_the_tissues_with_the_usual_silhouette():
    scan, labels, _ = known.ellipsoids(FDG_CURVES, known.FDG_FRAMES, known.F18_S, 0.03, 0, 9)
    found = cluster_voxels(scan, labels != known.LESION, smoothing_mm=0, clusters=3)
    expected = np.array([1, 2, 3, 3, 0])[labels]
    assert (found.labels == expected).mean() > 0.98
    points = (scan.curves * np.sqrt(scan.frames.duration))[expected > 0]
    usual = silhouette_score(points, found.labels[expected > 0])
    assert found.silhouette == pytest.approx(usual, abs=0.02)


def test_an_image_of_one_curve_is_one_cluster():
    scan = known.ellipsoids(FDG_CURVES, known.FDG_FRAMES, known.F18_S, 0, 0, 12).scan
    scan.curves[:] = FDG_CURVES[known.CORTEX]
    maps = fdg_maps(scan, PLASMA, np.full(len(scan.curves), True), smoothing_mm=0)
    assert len(maps.clusters.voxels) == 1
    np.testing.assert_allclose(maps.clls.ki, known.influx(known.FDG_RATES)[known.CORTEX], rtol=0.01)


def test_glucose_is_read_only_with_a_unit_that_fits():
    assert recorded_glucose({"BloodGlucose": 90.08, "BloodGlucoseUnits": "mg/dL"}) == pytest.approx(
        5
    )
    for sidecar in (
        {},
        {"PlasmaGlucose": 5},
        {"PlasmaGlucose": 90, "PlasmaGlucoseUnits": "mmol/L"},
    ):
        with pytest.raises(NotApplicable):
            recorded_glucose(sidecar)
