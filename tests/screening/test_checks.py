"""Spoilt copies of simulated scans, whose right numbers are those of the sound scan."""

import re
from dataclasses import replace

import numpy as np
import pytest

from cifa.core.errors import InputError
from cifa.files.images import load
from cifa.screening.checks import screen
from cifa.simulate.head import simulate
from cifa.simulate.options import SCHEDULES, Motion, Person, Scanner
from validation import faults
from validation.screening import numbers, outcome
from validation.screening_scans import PROTOCOLS, infusion, known, painted, real_curves
from validation.verdicts import analysed


@pytest.fixture(scope="module")
def cases():
    names = ("PiB", "florbetapir", "FDG", "late")
    return {name: known(None, 1, *protocol, voxel_mm=5) for name, protocol in zip(names, PROTOCOLS)}


def spoilt(case, fault, strength):
    return (faults.FAULTS | faults.FAULTS_OF_PLACE)[fault][0](case.scan, strength)


def test_a_sound_scan_is_untouched(cases):
    for case in cases.values():
        scan = screen(case.scan)
        assert scan.curves is case.scan.curves and scan.notes == scan.doubts == ()


@pytest.mark.parametrize(
    ("person", "scanner"),
    [
        ({"motion": Motion(10, 6, "jumps")}, {"neck_mm": -10}),
        ({"motion": Motion(6, 3)}, {"frames": SCHEDULES["late"]}),
        ({}, {"noise": 5, "frames": SCHEDULES["fine"]}),
        ({}, {"noise": 0}),
        ({}, {"frames": SCHEDULES["paper"][np.r_[:26, 31:35]]}),
        ({"plasma": infusion(0.3, 120)}, {}),
        ({"plasma": infusion(0, 10)}, {}),
        ({"plasma": infusion(0, 15), "tracer": "fdg"}, {}),
    ],
)
def test_a_hard_but_sound_scan_has_no_finding(person, scanner):
    sound = simulate(Person(seed=3, **person), Scanner(5, **scanner))[0]
    scan = screen(sound, infused="plasma" in person)
    assert scan.notes == scan.doubts == scan.left_out == ()


@pytest.mark.parametrize(
    ("tracer", "fault", "strength", "cause"),
    [
        ("PiB", "frames last to first", 1, "full in the first frame.*last to first"),
        ("FDG", "frames last to first", 1, "full in the first frame"),
        ("PiB", "last frames stored first", 1, "full in the first frame"),
        ("PiB", "frames in the order of their names", 1, "out of order"),
        ("PiB", "injection written too late", -3000, "InjectionStart"),
        ("late", "injection written too late", -3000, "InjectionStart"),
        ("PiB", "injection written too early", 600, "still empty.*InjectionStart"),
        ("PiB", "a frame repeated", 100, "repeated"),
        ("PiB", "no decay correction", 1, "not decay corrected.*ImageDecayCorrected"),
        ("PiB", "decay corrected twice", -1, "twice"),
        ("PiB", "counts, or divided twice by duration", 1, "Units to counts"),
        ("PiB", "a second run corrected to its own start", 0.6, "decay corrections"),
        ("PiB", "the voxel size", 0.2, "voxel size, 1 x 1 x 1 mm"),
        ("late", "high values clipped", 0.6, "ceiling"),
        ("late", "high values overflowed", 0.6, "overflow"),
        ("PiB", "each frame's scale factor lost", 1, "scale factors"),
        ("late", "each slice's scale factor lost", 1, "slices.*scale factors"),
        ("FDG", "minutes read as seconds", 1, "FrameDurationUnits"),
        ("PiB", "noise for an image", 0, "noise"),
        ("late", "noise for an image", 1e5, "noise"),
        ("PiB", "a cylinder for a head", 0.3, "uniform"),
    ],
)
def test_a_scan_that_contradicts_itself_is_refused(cases, tracer, fault, strength, cause):
    with pytest.raises(InputError, match=cause):
        screen(spoilt(cases[tracer], fault, strength))


@pytest.mark.parametrize("tracer", ["PiB", "FDG", "late"])
@pytest.mark.parametrize(
    ("fault", "strength"),
    [
        ("a late frame's scale", 0.5),
        ("a late frame's scale", 1.15),
        ("the last frame's scale", 0.5),
        ("a frame's lower slices", 0.3),
        ("the last frame's lower slices", 0.7),
        ("a few slices of a frame", 0),
        ("a frame's upper slices", 0.7),
        ("one slice of a frame", 0),
        ("every other slice of a frame", 0.3),
        ("the back of a frame", 0.7),
    ],
)
def test_a_spoilt_frame_is_left_out(cases, tracer, fault, strength):
    case = cases[tracer]
    scan = screen(spoilt(case, fault, strength))
    number = len(case.scan.frames) if "last" in fault else faults.late_frame(case.scan) + 1
    assert (scan.left_out, scan.doubts) == ((number,), ())
    assert f"frame {number}." in scan.notes[0]
    assert numbers(replace(case, scan=scan)) == pytest.approx(numbers(case), rel=0.02)


@pytest.mark.parametrize(
    ("tracer", "fault", "strength"),
    [
        ("florbetapir", "no decay correction", 1),
        ("florbetapir", "injection written too late", -600),
        ("FDG", "no decay correction", 1),
        ("FDG", "decay corrected twice", -1),
        ("FDG", "a step in scale", 0.95),
        ("PiB", "lower slices from a frame on", 0.85),
        ("late", "lower slices from a frame on", 0.3),
        ("PiB", "the voxel size", 2),
    ],
)
def test_a_subtle_fault_is_not_good(cases, tracer, fault, strength):
    case = cases[tracer]
    assert outcome(case, case.scan) == ("within 5%", 0)
    assert outcome(case, spoilt(case, fault, strength))[0] in ("doubted", "refused")


@pytest.mark.parametrize("tracer", ["PiB", "late"])
@pytest.mark.parametrize(
    ("fault", "strength", "cause"),
    [
        ("lower slices in every frame", 0.8, "leaps by -(1[6-9]|2[0-4])%"),
        ("slices in the order of their names", 1, "slices out of order"),
        ("an offset in every voxel", 0.15, r"air is at \+.*scl_inter"),
        ("an offset in every voxel", -0.15, "air is at -.*scl_inter"),
    ],
)
def test_a_fault_in_every_frame_is_named(cases, tracer, fault, strength, cause):
    assert re.search(cause, " ".join(screen(spoilt(cases[tracer], fault, strength)).doubts))


@pytest.mark.parametrize("gain", [0, 3])
def test_slices_that_are_spoilt_in_the_bolus_are_found(cases, gain):
    assert screen(spoilt(cases["PiB"], "the lower slices in the bolus", gain)).left_out == (4,)


def test_a_wrong_decay_correction_shows_in_a_head_that_moves():
    person = Person(seed=3, tracer="florbetapir", motion=Motion(8, 5, "jumps"))
    scan = simulate(person, Scanner(5, frames=PROTOCOLS[1][1]))[0]
    assert screen(scan).doubts == ()
    for power, state in ((1, "not to be decay corrected"), (-1, "twice")):
        assert state in " ".join(screen(faults.decayed(scan, power)).doubts)


def test_another_isotopes_half_life_is_doubted(cases):
    assert "TracerRadionuclide" in screen(faults.decayed(cases["PiB"].scan, 0.6)).doubts[0]


def test_fdg_on_a_scale_that_no_brain_has_is_doubted(cases):
    dim = replace(cases["FDG"], scan=faults.each_scaled(cases["FDG"].scan, 0.2))
    assert "median K1" in analysed(dim).values["verdict"]


def test_a_small_move_off_the_attenuation_map_is_not_refused(cases):
    assert screen(faults.off_its_map(cases["late"].scan, (0, 0, 5))).left_out == ()


def test_frames_are_left_out_by_their_number_in_the_file(cases):
    read = cases["PiB"].scan.only(np.arange(35) != 1)
    scan = screen(faults.scaled(read, 28, 0.5), exclude_frames=[33])
    assert scan.left_out == (2, 30, 33) and "frame 30." in scan.notes[1]
    assert scan.frames.start.tolist() == np.delete(SCHEDULES["paper"].start, [1, 29, 32]).tolist()
    with pytest.raises(InputError, match="frames are 1 to 35"):
        screen(read, exclude_frames=[36])


@pytest.mark.parametrize("head", ["09", "10"])
def test_a_small_head_in_voxels_twice_as_large_is_doubted(real_data, head):
    scan = known(real_data / f"heads/head-{head}.nii.gz", 1707, *PROTOCOLS[3]).scan
    assert screen(scan).doubts == () and "mm across" in screen(faults.resized(scan, 2)).doubts[0]


def test_a_check_can_be_skipped(cases):
    scan = screen(faults.resized(cases["late"].scan, 0.2), skip_checks=["size"])
    assert scan.doubts == () and "skip" in scan.notes[0]


def test_real_scans_pass_but_for_their_one_true_fault(real_data):
    for path in ("pet-slice/slice_pet.nii.gz", "florbetapir/elder_pet.nii.gz"):
        scan = load(real_data / path)
        assert scan.doubts == scan.left_out == ()
    left_out = {name: screen(painted(*rest)).left_out for name, *rest in real_curves()}
    # In the published table, every region falls by a third from frame 29 to frame 30.
    assert left_out.pop("dasb ses-baseline") == (30, 31, 32)
    assert set(left_out.values()) == {()}


def test_faults_show_in_the_real_slice(real_data):
    scan = load(real_data / "pet-slice/slice_pet.nii.gz")
    assert screen(faults.scaled(scan, 28, 0.5)).left_out == (29,)
    for fault in (faults.reordered(scan, slice(None, None, -1)), faults.retimed(scan, -3000)):
        with pytest.raises(InputError, match="full in the first frame"):
            screen(fault)
