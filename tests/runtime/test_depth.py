"""16-bit samples keep their precision, and gain what 8-bit ones do."""

import cv2
import numpy as np
import pytest
from support import gap, noise, photo, psnr

from pisr.runtime import PisrError, Upscaler
from pisr.runtime.catalog import bundled_file


@pytest.fixture(scope="module")
def upscale():
    return Upscaler()


@pytest.mark.parametrize("top", [700, 20_000, 65_535])
def test_a_16_bit_ramp_has_no_bands(upscale, top):
    ramp = np.tile(np.linspace(0, top, 1000).round().astype(np.uint16), (8, 1))
    steps = np.diff(upscale(ramp)[8, 10:-10].astype(int))
    assert np.abs(steps - top / 2000).max() <= 1.5 + top / 8000


def test_16_bits_get_the_networks_detail(upscale):
    deep, shallow = upscale(photo().astype(np.uint16) * 257) / 257, upscale(photo())
    cubic = cv2.resize(photo(), None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    assert psnr(deep, shallow) > psnr(cubic, shallow) + 6


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("kind", ["rgb", "luma"])
@pytest.mark.parametrize("channels", [np.s_[:], 1], ids=["rgb", "grey"])
def test_data_of_any_depth_gains_as_8_bits_do(bits, kind, channels):
    upscale, peak = Upscaler(bundled_file("small-x2", kind)), 2**bits - 1
    truth = photo()[..., channels]
    small = cv2.resize(truth, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    cubic = psnr(cv2.resize(small, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC), truth)
    deep = upscale(np.rint(small * (peak / 255)).astype(np.uint16))
    assert deep.max() <= peak
    assert (
        psnr(deep * (255 / peak), truth) - cubic > 0.85 * (psnr(upscale(small), truth) - cubic) > 0
    )


def test_a_colour_model_sees_16_bit_colour(u_shaped):
    upscale, image = Upscaler(u_shaped), noise(40, 40, 3)
    assert gap(np.rint(upscale(image * np.uint16(257)) / 257), upscale(image)) <= 1


def test_the_depth_is_the_whole_images_and_not_a_tiles():
    image = noise(90, 200, dtype=np.uint16) >> 7
    image[45, 199] = 4095
    tiled = Upscaler(threads=2, tile_pixels=1500)(image)
    assert gap(tiled, Upscaler(threads=1)(image, bits=12)) == 0
    assert gap(tiled, Upscaler(threads=1)(image, bits=16)) > 0


def test_hidden_colour_does_not_set_the_depth(upscale):
    image = noise(32, 32, 4, dtype=np.uint16) >> 4
    image[:8] = 0
    expected = upscale(image)
    image[:8, :, :3] = 65535
    assert gap(upscale(image), expected) == 0


@pytest.mark.parametrize("size", [None, (31, 29)])
@pytest.mark.parametrize("bits", [10, None])
def test_10_bit_frames_stay_within_10_bits(upscale, bits, size):
    planes = [(noise(*shape) > 127) * np.uint16(1023) for shape in ((20, 20), (10, 10), (10, 10))]
    assert [plane.max() for plane in upscale.frame(planes, size=size, bits=bits)] == [1023] * 3


@pytest.mark.parametrize(("dtype", "bits"), [(np.uint8, 10), (np.uint16, 17), (np.uint16, 9.5)])
def test_bad_depths_are_explained(upscale, dtype, bits):
    with pytest.raises(PisrError, match="bits"):
        upscale(noise(4, 4, dtype=dtype), bits=bits)
