import io
import struct

import numpy as np
import pytest
import pyvips
from media.image_support import MODEL, needs_decoder, samples, saved, timeline
from PIL import ExifTags, Image, ImageOps
from support import gap, noise, photo, psnr, shared

from pisr.media import upscale_file
from pisr.media.cli import main
from pisr.runtime import PisrError, Upscaler


@pytest.mark.parametrize("ending", [".png", ".webp", ".tif", ".bmp"])
def test_lossless_formats_hold_exactly_the_librarys_result(tmp_path, upscaled, ending):
    source = saved(tmp_path / f"in{ending}", photo(), lossless=True)
    assert gap(Image.open(upscaled(source)), Upscaler(MODEL)(photo())) == 0


@pytest.mark.parametrize(
    ("ending", "note"),
    [
        (".jpg", "lossy JPEG at quality 95"),
        (".avif", "lossy AVIF at quality 95"),
        (".gif", "GIF holds 256 colours"),
    ],
)
def test_lossy_formats_are_close_and_say_so(tmp_path, upscaled, capsys, ending, note):
    result = Image.open(upscaled(saved(tmp_path / "in.png", photo()), ending))
    assert Image.registered_extensions()[ending] == result.format
    assert psnr(result.convert("RGB"), Upscaler(MODEL)(photo())) > 34
    assert capsys.readouterr().out.endswith(f"out{ending} ({MODEL}; {note})\n")


@pytest.mark.parametrize("mode", ["L", "LA", "RGBA"])
def test_the_channels_stay_as_they_were(tmp_path, upscaled, mode):
    Image.fromarray(noise(9, 7, 4)).convert(mode).save(tmp_path / "in.png")
    assert Image.open(upscaled(tmp_path / "in.png")).mode == mode


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("ending", [".png", ".webp", ".tif"])
def test_orientation_is_applied_once(tmp_path, upscaled, orientation, ending):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    upright = ImageOps.exif_transpose(
        Image.open(saved(tmp_path / "a.png", photo(20, 30), exif=exif))
    )
    source = saved(tmp_path / f"in{ending}", photo(20, 30), exif=exif, lossless=True)
    result = ImageOps.exif_transpose(Image.open(upscaled(source)))
    assert gap(result, Upscaler(MODEL)(np.asarray(upright))) == 0


@pytest.mark.parametrize("channels", [(), (3,), (4,)])
@pytest.mark.parametrize("ending", [".png", ".tif"])
def test_16_bits_stay_16_bits(tmp_path, upscaled, ending, channels):
    pixels, source = noise(12, 9, *channels, dtype=np.uint16), tmp_path / f"in{ending}"
    pyvips.Image.new_from_array(pixels, interpretation="auto").write_to_file(source)
    assert gap(samples(upscaled(source)), Upscaler(MODEL)(pixels)) == 0


def test_what_jpeg_cannot_hold_is_flattened_and_reported(tmp_path, upscaled, capsys):
    clear = np.zeros((8, 8, 4), np.uint16)
    pyvips.Image.new_from_array(clear, interpretation="auto").write_to_file(tmp_path / "in.png")
    assert samples(upscaled(tmp_path / "in.png", ".jpg")).min() == 255
    said = capsys.readouterr().out
    assert "white" in said and "8 bits" in said


def test_compare_puts_bicubic_beside_the_result(tmp_path, upscaled):
    left, right = np.hsplit(
        samples(upscaled(saved(tmp_path / "in.png", photo()), None, "--compare")), 2
    )
    assert gap(right, Upscaler(MODEL)(photo())) == 0
    assert psnr(left, Image.fromarray(photo()).resize((256, 192), Image.Resampling.BICUBIC)) > 42


@pytest.mark.parametrize(
    "ending", [".png", ".jpg", ".webp", ".tif", ".bmp", ".gif", ".avif", ".heic"]
)
def test_a_truncated_file_is_refused(tmp_path, fails, ending):
    needs_decoder(ending)
    source = saved(tmp_path / f"in{ending}", photo())
    source.write_bytes(source.read_bytes()[: source.stat().st_size * 3 // 4])
    assert f"{source} is truncated" in fails(main, source, "--model", MODEL)
    assert list(tmp_path.iterdir()) == [source]


def as_displayed(path):
    """Each frame as premultiplied 8-bit RGBA, upright, by a reader other than the product's."""
    if path.parent.name == "pngsuite" or path.suffix.startswith(".tif"):  # Pillow misreads these
        image = pyvips.Image.new_from_buffer(path.read_bytes(), "").colourspace("srgb")
        frames = [(image if image.hasalpha() else image.bandjoin(255)).numpy()]
    elif path.parent.name == "animated":
        frames = [frame for frame, _ in timeline(path)]
    else:
        frames = [ImageOps.exif_transpose(Image.open(path)).convert("RGBA")]
    return np.array([Image.fromarray(np.asarray(frame)).convert("RGBa") for frame in frames])


@pytest.mark.parametrize(
    "group", ["pngsuite", "exif", "icc", "jpeg", "webp", "animated", "tiff", "bmp", "avif", "heif"]
)
def test_real_files_come_out_the_same_only_larger(tmp_path, group):
    sources = sorted(shared(f"formats/{group}").iterdir())
    needs_decoder(f".{group}")
    assert main([str(sources[0].parent), "-o", str(tmp_path / group)]) == 0
    for source in sources:
        (target,) = (tmp_path / group).glob(
            f"{source.stem}.{source.suffix[1:] if group == 'animated' else '*'}"
        )
        before, after = as_displayed(source), as_displayed(target)
        count, height, width, _ = before.shape
        shrunk = after.reshape(count, height, 2, width, 2, 4).mean((2, 4))
        # The smallest files are patterns of saturated colours, a pixel or a few wide.
        # So is s33n3p04, whose one-pixel stripes of hue have their luma sharpened as if edges.
        limit = 40 if height <= 9 else 8 if source.stem == "s33n3p04" else 6
        assert np.abs(shrunk - before).mean() < limit, source
        old, new = Image.open(source), Image.open(target)
        assert old.mode == "CMYK" or new.info.get("icc_profile") == old.info.get("icc_profile"), (
            source
        )
        if group == "animated":
            assert [ms for _, ms in timeline(target)] == [ms for _, ms in timeline(source)]


def test_stripping_a_wide_gamut_profile_keeps_the_look(upscaled):
    sources = shared("formats/icc").glob("landscape_*.jpg")
    first, second = (samples(upscaled(source, ".png", "--strip")) for source in sources)
    assert np.abs(first.astype(int) - second).mean() < 3


def test_hdr_goes_to_a_format_that_holds_its_tags_or_their_loss_is_stated(tmp_path):
    source = shared("formats/avif/colors_hdr_p3.avif")
    result = upscale_file(source, tmp_path, model=MODEL, strip=True).path
    assert b"cICP\x0c\x10\x00\x01" in result.read_bytes()
    assert samples(result).dtype == np.uint16
    named = upscale_file(source, tmp_path / "a.avif", model=MODEL)
    assert "HDR or colour tag is left out" in named.notes


def test_12_bits_in_a_16_bit_file_gain_as_8_bits_do(tmp_path, upscaled):
    truth = Image.fromarray(photo(192, 256)).convert("L")
    small = truth.resize((128, 96), Image.Resampling.BICUBIC)
    cubic_db = psnr(small.resize(truth.size, Image.Resampling.BICUBIC), truth)
    gain_db = (
        psnr(samples(upscaled(saved(tmp_path / "8.png", np.asarray(small)))), truth) - cubic_db
    )
    deep = np.rint(np.asarray(small) * (4095 / 255)).astype(np.uint16)
    result = samples(upscaled(saved(tmp_path / "12.png", deep)))
    assert psnr(result * (255 / 4095), truth) - cubic_db > 0.7 * gain_db > 0.3


def test_tiff_pages_keep_their_own_size_kind_and_resolution(tmp_path, upscaled):
    pages = [Image.fromarray(a) for a in (photo(20, 30), photo(33, 12)[..., 0], noise(5, 7, 4))]
    pages[1].encoderinfo = {"dpi": (600, 600), "description": "the back"}
    pages[0].save(tmp_path / "in.tif", save_all=True, append_images=pages[1:], dpi=(200, 200))
    result = Image.open(upscaled(tmp_path / "in.tif"))
    assert result.n_frames == 3
    for number, page in enumerate(pages):
        result.seek(number)
        assert gap(result, Upscaler(MODEL)(np.asarray(page))) == 0
        assert round(result.info["dpi"][0]) == (600 if number == 1 else 200)
        assert result.tag_v2.get(270) == ("the back" if number == 1 else None)
    assert Image.open(upscaled(tmp_path / "in.tif", ".mpo")).n_frames == 3
    first = upscale_file(tmp_path / "in.tif", tmp_path / "a.png", model=MODEL)
    assert first.notes == ("PNG holds one page, so all but the first are left out",)


def test_a_tiff_whose_pages_form_a_loop_is_refused(tmp_path):
    data = bytearray(saved(tmp_path / "in.tif", photo(4, 4)).read_bytes())
    (first,) = struct.unpack_from("<I", data, 4)
    struct.pack_into("<I", data, first + 2 + 12 * data[first], first)
    (tmp_path / "in.tif").write_bytes(data)
    with pytest.raises(PisrError, match="damaged"):
        upscale_file(tmp_path / "in.tif", model=MODEL)


@pytest.mark.parametrize("quality", ["50", "95"])
def test_large_jpegs_are_written_as_small_ones_are(tmp_path, upscaled, monkeypatch, quality):
    source = saved(tmp_path / "in.mpo", photo(), append_images=[Image.fromarray(photo())])
    small = upscaled(source, None, "--quality", quality).read_bytes()
    monkeypatch.setattr("pisr.media.image.jpeg._SMALL_BYTES", 0)
    large = Image.open(upscaled(source, None, "--quality", quality))
    assert np.abs(np.asarray(large, int) - Image.open(io.BytesIO(small))).mean() < 1
    assert (large.n_frames, large.layer) == (2, Image.open(io.BytesIO(small)).layer)


def test_both_views_of_a_stereo_pair_are_enlarged(tmp_path):
    left, right = Image.fromarray(photo()), Image.fromarray(photo()[:, ::-1])
    left.save(tmp_path / "in.mpo", save_all=True, append_images=[right], quality=95)
    for strip in (False, True):
        result = upscale_file(tmp_path / "in.mpo", model=MODEL, strip=strip, force=True)
        pair = Image.open(result.path)
        assert (pair.format, pair.n_frames) == ("MPO", 2)
        for number, view in enumerate((left, right)):
            pair.seek(number)
            assert psnr(pair.reduce(2), view) > 30
    for ending in ("png", "jpg"):
        result = upscale_file(tmp_path / "in.mpo", model=MODEL, format=ending)
        assert getattr(Image.open(result.path), "n_frames", 1) == result.frames == 1
        assert "all but the first are left out" in result.notes[0]


@pytest.mark.parametrize("quality", [10, 50, 75, 90])
@pytest.mark.parametrize("ending", [".webp", ".avif"])
def test_a_lossy_file_stays_lossy_and_in_proportion(tmp_path, upscaled, ending, quality):
    source = saved(tmp_path / f"in{ending}", photo(240, 320), quality=max(quality, 30), speed=9)
    result = upscaled(source).read_bytes()
    assert b"VP8L" not in result[:40]
    assert len(result) <= 8 * source.stat().st_size


def test_the_default_format_is_one_that_holds_everything(tmp_path):
    saved(tmp_path / "clear.jpg", noise(6, 6, 4), format="PNG")
    saved(tmp_path / "wide.webp", noise(1, 9000, 3), lossless=True)
    saved(tmp_path / "no ending", photo(), format="JPEG")
    names = [upscale_file(path, model=MODEL).path.name for path in sorted(tmp_path.iterdir())]
    assert names == ["clear_x2.png", "no ending_x2.jpg", "wide_x2.png"]


@pytest.mark.parametrize("ending", [".png", ".tif", ".jpg", ".webp"])
def test_a_slower_preset_makes_a_smaller_file_of_the_same_pixels(tmp_path, upscaled, ending):
    source = saved(tmp_path / "in.png", photo())
    fast, slow = (upscaled(source, ending, "--preset", p).read_bytes() for p in ("fast", "slow"))
    assert len(slow) < len(fast)
    assert gap(Image.open(io.BytesIO(slow)), Image.open(io.BytesIO(fast))) == 0


@pytest.mark.parametrize("ending", [".png", ".jpg", ".webp", ".tif", ".bmp", ".gif", ".avif"])
def test_a_damaged_header_gives_an_image_or_a_plain_error(tmp_path, ending):
    exif, random = Image.Exif(), np.random.default_rng(0)
    exif[ExifTags.Base.Artist], exif[ExifTags.Base.Orientation] = "someone", 6
    more = [Image.fromarray(noise(8, 8, 3))] * (ending != ".bmp")
    source = tmp_path / f"in{ending}"
    kind = {"format": "MPO"} if ending == ".jpg" else {}
    whole = saved(source, photo(8, 8), exif=exif, append_images=more, **kind).read_bytes()
    refusals = []
    for _ in range(60):
        data = bytearray(whole)
        data[random.integers(min(len(data), 400))] = random.integers(256)
        source.write_bytes(data)
        try:
            result = upscale_file(source, model="tiny-x2", force=True, max_megapixels=1)
        except PisrError as error:
            refusals.append(str(error))
        else:
            assert Image.open(result.path).size == result.size
    assert all("in." in refusal or "in_x2." in refusal for refusal in refusals)
