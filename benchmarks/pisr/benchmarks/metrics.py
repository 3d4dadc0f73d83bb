"""PSNR and SSIM, as super-resolution papers compute them."""

import cv2
import numpy as np
from numpy.typing import NDArray

from pisr.runtime.arrays import Array, Pixels
from pisr.runtime.colour import LUMA_WEIGHTS

Plane = NDArray[np.float64]
MAX_PSNR_DB = 100.0  # for equal images, since JSON has no infinity


def studio_luma(rgb: Pixels) -> Plane:
    """BT.601 Y, from 16 to 235, not rounded."""
    y: Plane = 16 + rgb @ (np.array(LUMA_WEIGHTS) * 219 / 255)
    return y


def squared_error(a: Array, b: Array) -> float:
    """The mean, of two arrays of one type."""
    return cv2.norm(a, b, cv2.NORM_L2SQR) / a.size


def psnr_db(error: float) -> float:
    """From a mean squared error."""
    return min(float(10 * np.log10(255**2 / error)), MAX_PSNR_DB) if error else MAX_PSNR_DB


def ssim(a: Plane, b: Plane) -> float:
    """Wang et al.'s: an 11x11 Gaussian window of sigma 1.5, wherever it fits."""

    def mean(plane: Plane) -> Plane:
        return np.asarray(cv2.GaussianBlur(plane, (11, 11), 1.5), float)[5:-5, 5:-5]

    c1, c2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
    mean_a, mean_b = mean(a), mean(b)
    product, squares = mean_a * mean_b, mean_a**2 + mean_b**2
    covariance, variances = mean(a * b) - product, mean(a * a + b * b) - squares
    return float(
        np.mean((2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2)))
    )


def largest_difference(a: Pixels, b: Pixels) -> int:
    return int(cv2.norm(a, b, cv2.NORM_INF))
