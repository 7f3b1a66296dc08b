"""Where the anchor and the white matter are found. The simulator's tissue shares are the truth."""

from dataclasses import replace

import numpy as np
import pytest

import cifa
from cifa.factors.anchor import TissueFinder
from cifa.factors.head import Head
from cifa.simulate.head import simulate
from cifa.simulate.options import SCHEDULES, Person, Scanner
from validation.amyloid_scores import Scored, Visit

SCANNER = Scanner(4.0)


def error(scan, truth, anchor):
    """Of the cortical DVR, against that with the true cerebellum."""
    cortex, cerebellum = (
        scan.curves[truth.mask(name)[scan.support]].mean(axis=0)
        for name in ("cortex", "cerebellar_grey")
    )
    found, expected = (cifa.logan(cortex, one, scan.frames).dvr for one in (anchor, cerebellum))
    return found / expected - 1


@pytest.mark.parametrize("amyloid", [0.0, 0.12])
def test_thick_cortex_with_little_amyloid_stays_out(amyloid):
    scan, truth = simulate(Person(5, amyloid=amyloid), SCANNER)
    fit = cifa.factorize(scan)
    assert np.average(truth.mask("cerebellar_grey")[scan.support], weights=fit.anchor) > 0.75
    assert abs(error(scan, truth, fit.anchor_curves[0])) < 0.05


def test_a_tumour_that_fills_and_empties_quickly_stays_out():
    scan, truth = simulate(Person(6, amyloid=0.5, lesion_mm=40), SCANNER)
    tumour = truth.share("lesion")[scan.support] > 0.5
    curves = scan.curves.copy()
    curves[tumour] = 3 * curves[truth.mask("cerebellar_grey")[scan.support]].mean(axis=0)
    fit = cifa.factorize(scan := replace(scan, curves=curves))
    assert np.average(tumour, weights=fit.anchor) < 0.01
    assert abs(error(scan, truth, fit.anchor_curves[0])) < 0.05


def test_grey_matter_full_of_amyloid_does_not_pass_for_white():
    scan, truth = simulate(Person(7, amyloid=1.4), SCANNER)
    masks = cifa.find_masks(scan)
    head = Head(scan, masks.head, masks.brain)
    weights = head.fine(head.wide_brain, TissueFinder(head).choose(head.wide_brain.curves)[2])
    assert np.average(truth.share("white")[scan.support], weights=weights) > 0.9


def test_intervals_cover_where_the_pet_placed_the_regions():
    """With fluorine-18 the late frames are so calm that the placement is the larger error."""
    scanner = Scanner(5.0, frames=SCHEDULES["paper"], noise=0)
    visit = Visit(Person(8, "florbetapir", amyloid=0.3), scanner)
    exact, covered = Scored(visit), []
    for seed in range(6):
        noisy = Scored(replace(visit, scanner=replace(visit.scanner, noise=1.5, noise_seed=seed)))
        pairs = (noisy.dvr, exact.dvr[0]), (noisy.dvr_cifa, exact.dvr_cifa[0])
        covered.append([low < truth < high < low + 0.05 for (_, low, high), truth in pairs])
    assert np.sum(covered, axis=0).min() >= 5
