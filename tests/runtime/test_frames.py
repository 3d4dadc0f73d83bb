import tracemalloc

import numpy as np
import pytest
from support import gap, noise

from pisr.runtime import PisrError, Upscaler


@pytest.mark.parametrize("size", [(1, 1), (7, 9), (230, 40)])
@pytest.mark.parametrize("model", ["small-x2", "small-x3"])
def test_nv12_with_strides_equals_i420(model, size):
    upscale, (height, width) = Upscaler(model), size
    y = noise(height, width + 5)[:, :width]
    uv = noise((height + 1) // 2, (width + 1) // 2 + 3, 2)[:, :-3]
    big_y, u, v = upscale.frame((y, uv[..., 0].copy(), uv[..., 1].copy()))
    out = (
        np.zeros((len(big_y), big_y.shape[1] + 9), np.uint8)[:, :-9],
        np.zeros((*u.shape, 2), np.uint8),
    )
    upscale.frame((y, uv), out)
    assert u.shape == tuple((side * upscale.scale + 1) // 2 for side in size)
    assert gap(out[0], upscale(y)) == gap(out[1], np.dstack([u, v])) == 0


@pytest.mark.parametrize(
    ("siting", "down", "across"), [("left", 0.5, 0), ("center", 0.5, 0.5), ("topleft", 0, 0)]
)
@pytest.mark.parametrize("scale", [2, 3, 4])
def test_chroma_stays_where_it_is_sited(scale, siting, down, across):
    def plane(count, step):
        """A slope across the image, sampled where chroma sits."""
        rows, columns = np.mgrid[:count, :count] * 2 + 0.5
        return 30 * step * (rows + down) + 10 * step * (columns + across)

    small = plane(12, 1).astype(np.uint16)
    _, big, _ = Upscaler(f"small-x{scale}").frame(
        (np.zeros((24, 24), np.uint16), small, small), siting=siting, bits=10
    )
    inner = np.s_[2 * scale : -2 * scale, 2 * scale : -2 * scale]
    assert np.abs(big - plane(12 * scale, 1 / scale))[inner].max() <= 1.1


def test_a_call_with_out_allocates_no_frame_sized_buffer():
    upscale, planes = Upscaler(threads=1), (noise(360, 640), noise(180, 320, 2))
    out = upscale.frame(planes)
    tracemalloc.start()
    upscale.frame(planes, out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < planes[1].nbytes / 2


def test_bad_frames_are_explained():
    upscale = Upscaler()
    y, u = noise(8, 8), noise(4, 4)
    shared = np.zeros((16, 16), np.uint8)
    for planes, out, word in [
        ((y, u), None, "not a YUV frame"),
        ((y, u, u.astype(np.uint16)), None, "one dtype"),
        ((y, u, u), (y, u, u), "writable uint8"),
        ((shared[:8, :8], u, u), (shared, y, y), "overlaps"),
    ]:
        with pytest.raises(PisrError, match=word):
            upscale.frame(planes, out)
