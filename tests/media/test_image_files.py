import numpy as np
import pytest
import pyvips
from PIL import ExifTags, Image, ImageCms, ImageOps, ImageSequence, PngImagePlugin
from support import gap, noise, photo, psnr, shared

from pisr.media.cli import main
from pisr.runtime import Upscaler

pillow_heif = pytest.importorskip("pillow_heif")
pillow_heif.register_heif_opener()
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.fixture
def upscaled(tmp_path):
    def run(source, ending=None, *options):
        target = tmp_path / f"out{ending or source.suffix}"
        assert main([str(source), "-o", str(target), "--force", *options]) == 0
        return target

    return run


def saved(path, pixels, **options):
    Image.fromarray(pixels).save(path, **options)
    return path


def samples(path):
    return pyvips.Image.new_from_buffer(path.read_bytes(), "").numpy()


@pytest.mark.parametrize("ending", [".png", ".webp", ".tif", ".bmp"])
def test_lossless_formats_hold_exactly_the_librarys_result(tmp_path, upscaled, ending):
    source = saved(tmp_path / f"in{ending}", photo(), lossless=True)
    assert gap(Image.open(upscaled(source)), Upscaler()(photo())) == 0


@pytest.mark.parametrize("ending", [".jpg", ".avif", ".gif"])
def test_lossy_formats_are_close_and_say_so(tmp_path, upscaled, capsys, ending):
    result = Image.open(upscaled(saved(tmp_path / "in.png", photo()), ending))
    assert Image.registered_extensions()[ending] == result.format
    assert psnr(result.convert("RGB"), Upscaler()(photo())) > 34
    assert "(" in capsys.readouterr().out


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
    assert gap(result, Upscaler()(np.asarray(upright))) == 0


@pytest.mark.parametrize("ending", [".jpg", ".png", ".webp", ".avif"])
def test_metadata_is_kept_unless_stripped(tmp_path, upscaled, ending):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist], exif[ExifTags.Base.Orientation] = "someone", 6
    xmp = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><a tiff:Orientation="6"/></x:xmpmeta>'
    source = saved(tmp_path / "in.jpg", photo(), exif=exif, icc_profile=SRGB, xmp=xmp)
    kept = Image.open(upscaled(source, ending))
    kept.load()
    assert ImageOps.exif_transpose(kept).size == (192, 256)
    assert (kept.getexif()[ExifTags.Base.Artist], kept.info["icc_profile"]) == ("someone", SRGB)
    assert b'Orientation="1"' in kept.info["xmp"]
    stripped = upscaled(source, ending, "--strip")
    assert not any(word in stripped.read_bytes() for word in (b"someone", b"xmpmeta"))
    assert not Image.open(stripped).info.get("icc_profile")


def test_png_text_gamma_and_resolution_are_kept(tmp_path, upscaled):
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text("Title", "a face")
    chunks.add(b"gAMA", (35000).to_bytes(4))
    result = Image.open(
        upscaled(saved(tmp_path / "in.png", photo(), pnginfo=chunks, dpi=(300, 300)))
    )
    result.load()
    assert (result.info["Title"], result.info["gamma"], round(result.info["dpi"][0])) == (
        "a face",
        0.35,
        300,
    )


def test_a_jpeg_comment_is_kept(tmp_path, upscaled):
    source = saved(tmp_path / "in.jpg", photo(), comment="a face")
    assert Image.open(upscaled(source)).info["comment"] == b"a face"


@pytest.mark.parametrize("channels", [(), (3,), (4,)])
@pytest.mark.parametrize("ending", [".png", ".tif"])
def test_16_bits_stay_16_bits(tmp_path, upscaled, ending, channels):
    pixels, source = noise(12, 9, *channels, dtype=np.uint16), tmp_path / f"in{ending}"
    pyvips.Image.new_from_array(pixels, interpretation="auto").write_to_file(source)
    assert gap(samples(upscaled(source)), Upscaler()(pixels)) == 0


def test_what_jpeg_cannot_hold_is_flattened_and_reported(tmp_path, upscaled, capsys):
    clear = np.zeros((8, 8, 4), np.uint16)
    pyvips.Image.new_from_array(clear, interpretation="auto").write_to_file(tmp_path / "in.png")
    assert samples(upscaled(tmp_path / "in.png", ".jpg")).min() == 255
    said = capsys.readouterr().out
    assert "white" in said and "8 bits" in said


def timeline(path):
    frames = ImageSequence.Iterator(image := Image.open(path))
    found = [(np.asarray(f.convert("RGBA")), f.info.get("duration")) for f in frames]
    return found[int(image.info.get("default_image", 0)) :]


@pytest.mark.parametrize("target", [".gif", ".webp", ".png", ".avif"])
@pytest.mark.parametrize("ending", [".gif", ".webp", ".png", ".avif"])
def test_animations_keep_every_frame_and_duration(tmp_path, upscaled, ending, target):
    first, *rest = (Image.new("RGB", (16, 12), colour) for colour in ("red", "lime", "blue"))
    source = tmp_path / f"in{ending}"
    first.save(
        source, save_all=True, append_images=rest, duration=[30, 500, 70], loop=0, lossless=True
    )
    frames = timeline(upscaled(source, target))
    assert [duration for _, duration in frames] == [30, 500, 70]
    assert [(f.shape, f[9, 9, :3].argmax()) for f, _ in frames] == [
        ((24, 32, 4), i) for i in range(3)
    ]


def test_an_animation_that_plays_once_still_does(tmp_path, upscaled):
    first, second = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    first.save(tmp_path / "in.gif", save_all=True, append_images=[second], duration=50)
    assert "loop" not in Image.open(upscaled(tmp_path / "in.gif")).info
    assert Image.open(upscaled(tmp_path / "in.gif", ".png")).info["loop"] == 1


def test_compare_puts_bicubic_beside_the_result(tmp_path, upscaled):
    left, right = np.hsplit(
        samples(upscaled(saved(tmp_path / "in.png", photo()), None, "--compare")), 2
    )
    assert gap(right, Upscaler()(photo())) == 0
    assert psnr(left, Image.fromarray(photo()).resize((256, 192), Image.Resampling.BICUBIC)) > 42


@pytest.mark.parametrize(
    "ending", [".png", ".jpg", ".webp", ".tif", ".bmp", ".gif", ".avif", ".heic"]
)
def test_a_truncated_file_is_refused(tmp_path, fails, ending):
    source = saved(tmp_path / f"in{ending}", photo())
    source.write_bytes(source.read_bytes()[: source.stat().st_size * 3 // 4])
    assert f"{source} is truncated" in fails(main, source)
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
    assert main([str(sources[0].parent), "-o", str(tmp_path / group)]) == 0
    for source in sources:
        (target,) = (tmp_path / group).glob(
            f"{source.stem}.{source.suffix[1:] if group == 'animated' else '*'}"
        )
        before, after = as_displayed(source), as_displayed(target)
        count, height, width, _ = before.shape
        shrunk = after.reshape(count, height, 2, width, 2, 4).mean((2, 4))
        # The small files are patterns of saturated colours, a pixel or a few wide.
        assert np.abs(shrunk - before).mean() < (6 if height > 33 else 12 if height > 9 else 40), (
            source
        )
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


def test_hdr_tags_and_depth_survive_in_png(upscaled):
    result = upscaled(shared("formats/avif/colors_hdr_p3.avif"), ".png")
    assert b"cICP\x0c\x10\x00\x01" in result.read_bytes()
    assert samples(result).dtype == np.uint16
