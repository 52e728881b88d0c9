import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA
from toys import pictures

from eigentilt import vision


@pytest.mark.parametrize("size", [(20, 31), (40, 9)])
@pytest.mark.parametrize("rank", [1, 5, 18])
def test_rows_are_rebuilt_as_scikit_learn_would(size, rank):
    image = pictures(1, size)[0]
    rows = image.permute(1, 2, 0).flatten(1).double().numpy()
    pca = PCA(rank, svd_solver="full").fit(rows)
    expected = pca.inverse_transform(pca.transform(rows)).clip(0, 1).reshape(*size, 3)
    rebuilt = vision.reconstruct_rows(image[None], rank)[0].permute(1, 2, 0)
    np.testing.assert_allclose(rebuilt, expected, atol=1e-6)


def test_patches_are_rebuilt_as_a_loop_over_them_would():
    image = pictures(1, (24, 32))[0].double().numpy()
    places = [np.s_[:, y : y + 8, x : x + 8] for y in range(0, 17, 4) for x in range(0, 25, 4)]
    patches = np.array([image[place].ravel() for place in places])
    pca = PCA(12, svd_solver="full").fit(patches)
    total, overlaps = np.zeros((2, *image.shape))
    for place, patch in zip(places, pca.inverse_transform(pca.transform(patches)), strict=True):
        total[place] += patch.reshape(3, 8, 8)
        overlaps[place] += 1
    rebuilt = vision.reconstruct_patches(torch.tensor(image)[None], 12)[0]
    np.testing.assert_allclose(rebuilt, (total / overlaps).clip(0, 1), atol=1e-5)


def test_patches_cover_a_size_that_the_stride_does_not_divide():
    images = pictures(2, (21, 30))
    torch.testing.assert_close(vision.reconstruct_patches(images, 192), images)


@pytest.mark.parametrize("rebuild", [vision.reconstruct_rows, vision.reconstruct_patches])
def test_gradients_match_finite_differences_and_survive_a_blank_image(rebuild):
    image = (0.25 + pictures(1) / 2).requires_grad_()
    weights, direction = (pictures(1, seed=seed) - 0.5 for seed in (1, 2))
    (gradient,) = torch.autograd.grad((rebuild(image, 3) * weights).sum(), image)
    ahead, behind = (
        (rebuild(image.detach() + step * direction, 3) * weights).sum() for step in (2e-3, -2e-3)
    )
    assert float((gradient * direction).sum()) == pytest.approx(float(ahead - behind) / 4e-3, rel=1e-2)

    blank = torch.full((1, 3, 24, 24), 0.5, requires_grad=True)
    assert torch.autograd.grad(rebuild(blank, 3).sum(), blank)[0].isfinite().all()
