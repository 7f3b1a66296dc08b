from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from cifa.core.errors import InputError, NotApplicable
from cifa.simulate.options import Pose
from cifa.simulate.structural import pet_to_t1, structural_view, t1_image
from cifa.spatial.anatomy import Anatomy, Labels
from cifa.spatial.coarse_pet import coarse_pet
from cifa.spatial.coregistration import register_to_t1
from cifa.spatial.image import Image, positions
from cifa.spatial.itk import SimpleITK
from cifa.spatial.masks import find_masks
from cifa.spatial.poses import displacement_mm, shift_matrix
from cifa.spatial.regions import Parcellation, named_labels, regional_curves
from cifa.spatial.template import load_template
from tests.spatial.heads import NO_SETTINGS, PERSON, dice, dvr, head, reordered, scan_of


def anatomy_of(scan):
    return Anatomy(scan, find_masks(scan), SimpleITK())


@cache
def usual():
    scan, truth = head(voxel_mm=4)
    return scan, truth, anatomy_of(scan)


def segmented(labels=None, shift_mm=(0, 0, 0), table=None, **settings):
    scan, truth, anatomy = usual()
    image = Image(truth.labels if labels is None else labels, scan.affine)
    own = Labels("seg.nii", image.moved(shift_matrix(shift_mm)), table or truth.names)
    return anatomy.from_segmentation(own, None, {}, NO_SETTINGS | settings)


def test_the_warp_finds_the_simulated_one_and_inverts():
    scan, truth, anatomy = usual()
    points, warp = positions(truth.brain, scan.affine), anatomy.register()
    mni = truth.to_mni(points.T.copy()).T
    assert np.linalg.norm(warp.to_mni(points) - mni, axis=0).mean() < 1.2
    assert np.abs(warp.from_mni(warp.to_mni(points)) - points).max() < 0.1


@pytest.mark.parametrize("amyloid", [0.0, PERSON.amyloid])
def test_the_automatic_reference_gives_the_dvr_of_the_true_one(amyloid):
    scan, truth = head(replace(PERSON, amyloid=amyloid), voxel_mm=4)
    anatomy = usual()[2] if amyloid else anatomy_of(scan)
    reference = scan.volume(anatomy.from_template({}, NO_SETTINGS).reference)
    cortex = truth.mask("cortex")
    expected = dvr(scan, cortex, truth.mask("cerebellar_grey"))
    assert dvr(scan, cortex, reference) == pytest.approx(expected, rel=0.03)


def test_the_automatic_reference_keeps_clear_of_cortex_and_sinuses():
    scan, truth, anatomy = usual()
    reference, whole = anatomy.from_template({}, NO_SETTINGS).reference, truth.mask("cerebellum")
    reference = scan.volume(reference)
    assert not (reference & truth.mask("cerebral_cortex")).any()
    vein = ndimage.gaussian_filter(truth.share("vein"), 0.7)
    assert vein[reference].mean() < 0.5 * vein[whole].mean()


def test_noise_does_not_bring_the_sinus_back_into_the_reference(real_data):
    person = replace(PERSON, anatomy=str(real_data / "heads/head-05.nii.gz"), pose=Pose())
    scan, truth = head(person, voxel_mm=4, noise=2)
    reference = scan.volume(anatomy_of(scan).from_template({}, NO_SETTINGS).reference)
    vein = ndimage.gaussian_filter(truth.share("vein"), 0.7)
    assert vein[reference].mean() < 0.5 * vein[truth.mask("cerebellar_grey")].mean()


def test_a_cut_off_cerebellum_is_noted_and_its_edge_left_out():
    scan, _ = head(neck_mm=-20)
    choice = anatomy_of(scan).from_template({}, NO_SETTINGS)
    assert scan.volume(choice.parcellation.rows(choice.reference_labels))[:, :, 0].any()
    assert not scan.volume(choice.reference)[:, :, 0].any()
    assert "of the reference region" in choice.notes[0]


def test_regions_do_not_depend_on_axis_order():
    scan, _, anatomy = usual()
    other, reorder = reordered(scan, "PIL")
    expected = reorder(scan.volume(anatomy.from_template({}, NO_SETTINGS).reference))
    assert (
        dice(other.volume(anatomy_of(other).from_template({}, NO_SETTINGS).reference), expected)
        > 0.999
    )


@pytest.mark.parametrize(
    ("flip", "way"), [((1, -1, 1, 1), "back to front"), ((1, 1, -1, 1), "upside down")]
)
def test_a_wrong_orientation_is_detected(flip, way):
    scan, _ = head()
    with pytest.raises(InputError, match=f"the head lies {way}.*orientation"):
        anatomy_of(replace(scan, affine=np.diag(flip) @ scan.affine)).register()


def test_a_slab_is_too_small_to_register():
    scan, _ = head()
    with pytest.raises(NotApplicable, match="too small to register"):
        anatomy_of(scan_of(scan.data[:, :, 22:28], scan.affine, scan.frames)).register()


def test_an_atlas_without_a_cerebellum_borrows_the_templates():
    scan, truth, anatomy = usual()
    template = load_template()
    putamen = np.isin(template.labels, [12, 51]).astype(int)
    atlas = Labels("atlas.nii", Image(putamen, template.affine), {"mine": 1})
    choice = anatomy.from_atlas(atlas, {}, NO_SETTINGS | {"target": ["mine"]})
    assert choice.origin == "template"
    assert dice(scan.volume(choice.target), truth.mask("putamen")) > 0.8
    assert truth.mask("cerebellar_grey")[scan.support][choice.reference].mean() > 0.85


def test_registration_to_a_t1_from_another_scanner():
    scan, truth, anatomy = usual()
    view, far = structural_view(truth, own_pose=True), shift_matrix((30, -60, 140))
    t1, pet = Image(t1_image(view), view.camera.grid.affine), coarse_pet(scan, anatomy.masks.brain)
    images = t1, Image(view.labels, t1.affine)
    found = register_to_t1(pet, *(image.moved(far) for image in images), SimpleITK())
    assert displacement_mm(found - far @ pet_to_t1(truth, view) + np.eye(4), pet.brain_points) < 1
    with pytest.raises(InputError, match="T1 image failed: it fits better back to front"):
        register_to_t1(pet, *(image.moved(np.diag([1, -1, 1, 1])) for image in images), SimpleITK())


def test_a_segmentation_is_used_as_it_is():
    scan, truth, _ = usual()
    choice = segmented()
    np.testing.assert_array_equal(scan.volume(choice.reference), truth.mask("cerebellar_grey"))
    assert choice.origin == "segmentation" and not choice.notes


@pytest.mark.parametrize(
    ("shift_mm", "message"),
    [
        ((0, 12, 0), r"about 1[0-4] mm off"),
        ((0, 0, -130), "misses the head"),
        ((500, 0, 0), "misses"),
    ],
)
def test_a_misplaced_segmentation_is_refused(shift_mm, message):
    with pytest.raises(InputError, match=f"seg.nii .*{message}"):
        segmented(shift_mm=shift_mm)


def test_an_empty_region_is_refused():
    _, truth, _ = usual()
    with pytest.raises(InputError, match=r"Cerebellum-Cortex\) of seg.nii has no voxel"):
        segmented(truth.labels * ~truth.mask("cerebellar_grey"))
    with pytest.raises(InputError, match=r"target region \(tumour\) has no voxel"):
        segmented(table=truth.names | {"tumour": 999}, target=["tumour"])


def test_labels_without_a_target_keep_their_regions():
    _, truth, _ = usual()
    choice = segmented(truth.mask("cerebellar_grey").astype(int), table={"cerebellum": 1})
    assert choice.reference.any() and not choice.target.any()
    assert "regions.target" in choice.notes[0]


def test_composites_weigh_their_parts_by_volume():
    scan = scan_of(np.array([1.0, 1, 1, 5, -2, 7]).reshape(6, 1, 1, 1), np.eye(4))
    labels = np.array([1, 1, 1, 2, 3, 9])
    table = {"Unknown": 0, "frontal_l": 1, "frontal_r": 2, "reference": 3, "absent": 4}
    parcellation = Parcellation(labels, named_labels(labels, table))
    regions = regional_curves(scan, parcellation, labels == 9, labels < 3)
    means = dict(zip(regions.names, regions.curves[:, 0]))
    assert (
        means.items() >= {"frontal": 2, "reference_label": -2, "label_9": 7, "reference": 7}.items()
    )
    assert not means.keys() & {"Unknown", "absent"}
