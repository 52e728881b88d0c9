"""Plain float64 references that share no code with the package, and tables with a known spectrum."""

import numpy as np


def column_units(X, scale):
    varies = np.ptp(X, axis=0) > 0
    return np.where(varies, X.std(axis=0), 1.0) if scale else np.ones(X.shape[1])


def seen_by_pca(X, center=True, scale=False):
    X = np.asarray(X, dtype=np.float64)
    return (X - X.mean(axis=0) if center else X) / column_units(X, scale)


def singular_values(X, **settings):
    return np.linalg.svd(seen_by_pca(X, **settings), compute_uv=False)


def components(X, k, **settings):
    return np.linalg.svd(seen_by_pca(X, **settings), full_matrices=False)[2][:k]


def angle(A, B):
    cosine = np.linalg.svd(A @ B.T, compute_uv=False)[-1]
    sine = np.linalg.svd(B - B @ A.T @ A, compute_uv=False)[0]
    return np.arctan2(sine, cosine)


def refit_tilt(X, tampered, k, **settings):
    return angle(components(X, k, **settings), components(tampered, k, **settings))


def table_with_spectrum(values, n_samples, n_features, seed=0):
    """A centred table whose singular values are `values`, then zeros."""
    random = np.random.default_rng(seed)
    left = random.standard_normal((n_samples, len(values)))
    left = np.linalg.qr(left - left.mean(axis=0))[0]
    right = np.linalg.qr(random.standard_normal((n_features, len(values))))[0]
    return left * np.asarray(values, dtype=float) @ right.T
