"""Finding photos that show the same thing, though turned, mirrored, dimmed or noised."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..common.threads import chunks

SIZE = 112  # fixed, so that a recipe's image size cannot move a photo to another split
RINGS, ANGLES = 12, 96
CANDIDATES = 12  # the nearest photos, which are then tried at every angle


def lookalike_groups(
    pixels: Iterable[np.ndarray], groups: np.ndarray, likeness: float
) -> list[int]:
    """Number N photos alike if they share a group, or correlate by `likeness` at some angle."""
    from sklearn.neighbors import NearestNeighbors  # a second to import, and seldom needed

    count = len(groups)
    _, first_of_group, group = np.unique(groups, return_index=True, return_inverse=True)
    links = [np.array([np.arange(count), first_of_group[group]])]

    # Turning a photo only shifts its rings, which leaves the size of their spectra as it was.
    spectra = np.fft.rfft(np.stack([_rings(photo) for photo in pixels]))
    outline = np.sqrt(np.abs(spectra[..., :16])).reshape(count, -1)
    search = NearestNeighbors(n_neighbors=min(CANDIDATES + 1, count)).fit(outline)
    nearest = search.kneighbors(outline, return_distance=False)
    for part in chunks(np.arange(count), 256):
        own, others = spectra[part, None], spectra[nearest[part]]
        by_angle = np.fft.irfft([(own * each).sum(axis=2) for each in (others.conj(), others)])
        photo, candidate = np.nonzero(by_angle.max(axis=(0, 3)) >= likeness)
        links.append(np.array([part[photo], nearest[part[photo], candidate]]))

    ends = np.hstack(links)
    graph = coo_array((np.ones(ends.shape[1]), ends), (count, count))
    return connected_components(graph, directed=False)[1].tolist()


def _rings(photo: np.ndarray) -> np.ndarray:
    """The detail along circles about the centre, where a turn's black corners never reach."""
    grey = photo.mean(axis=2, dtype=np.float32)
    detail = ndimage.gaussian_filter(grey, SIZE / 75) - ndimage.uniform_filter(grey, SIZE // 6)
    circle = np.exp(2j * np.pi * np.arange(ANGLES) / ANGLES)
    points = np.outer(np.linspace(0.06, 0.4, RINGS) * SIZE, circle) + (SIZE - 1) / 2 * (1 + 1j)
    rings = ndimage.map_coordinates(detail, [points.imag, points.real], order=1)
    return rings / max(float(np.linalg.norm(rings)), 1)  # a blank frame is like nothing
