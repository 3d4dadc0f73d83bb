import io
import re
import struct

import numpy as np
import png
import pytest
import pyvips
from media.image_support import MODEL, needs_decoder, samples, saved
from PIL import ExifTags, Image, ImageCms, ImageOps, IptcImagePlugin, PngImagePlugin
from support import gap, noise, photo, psnr, shared

from pisr.media import upscale_file
from pisr.runtime import PisrError

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
TAG, SECOND_FRAME = ExifTags.Base, {"append_images": [Image.fromarray(noise(96, 128, 3))]}
IPTC = b"Photoshop 3.0\0" + b"8BIM\4\4\0\0" + (14).to_bytes(4) + b"\x1c\2\x78\0\x09a caption"


def exif_with(orientation=1):
    exif = Image.Exif()
    exif[TAG.Artist], exif[TAG.Orientation], exif[TAG.Rating] = "someone", orientation, 4
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSAreaInformation: b"Atlantis"}
    exif[ExifTags.IFD.Exif] = {
        TAG.ExifImageWidth: 128,
        TAG.ExifImageHeight: 96,
        TAG.SubjectLocation: (32, 24, 16, 8),
    }
    return exif


def packet(attributes="", elements=""):
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="urn:rdf">'
        f"<rdf:Description {attributes}>{elements}</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def segment(marker, body):
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def opened(path):
    image = Image.open(path)
    image.load()  # which finds what follows the pixels
    return image


@pytest.mark.parametrize("target", [".jpg", ".png", ".webp", ".avif", ".tif"])
@pytest.mark.parametrize("ending", [".jpg", ".png", ".webp", ".avif", ".tif", ".heic"])
def test_metadata_is_kept_unless_stripped(tmp_path, upscaled, ending, target):
    needs_decoder(ending)
    xmp, exif, text = packet('dc:title="a secret"'), exif_with(), PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", xmp.decode())
    if ending == ".tif":
        exif[TAG.XMLPacket] = xmp
    options = {"exif": exif.tobytes(), "icc_profile": SRGB, "xmp": xmp, "pnginfo": text}
    source = saved(tmp_path / f"in{ending}", photo(16, 24), **options)
    kept = Image.open(upscaled(source, target))
    assert (kept.getexif()[TAG.Artist], kept.info["icc_profile"]) == ("someone", SRGB)
    assert b"Atlantis" in kept.getexif().get_ifd(ExifTags.IFD.GPSInfo).values()
    assert kept.getexif().get_ifd(ExifTags.IFD.Exif)[TAG.ExifImageWidth] == 48
    assert kept.info["xmp"] == xmp
    assert target == ".avif" or kept.getexif()[TAG.Rating] == 4  # a tag that libvips drops
    stripped = upscaled(source, target, "--strip")
    assert not re.search(b"someone|secret|Atlantis|acsp|iCCP", stripped.read_bytes())


@pytest.mark.parametrize("ending", [".png", ".webp", ".avif"])
def test_an_animations_tags_follow_its_new_size_and_orientation(tmp_path, upscaled, ending):
    source = saved(tmp_path / f"in{ending}", photo(), exif=exif_with(6), **SECOND_FRAME)
    result = Image.open(upscaled(source))
    tags = result.getexif().get_ifd(ExifTags.IFD.Exif)
    assert (result.n_frames, ImageOps.exif_transpose(result).size) == (2, (192, 256))
    assert (tags[TAG.ExifImageWidth], tags[TAG.ExifImageHeight]) == (192, 256)
    assert tags[TAG.SubjectLocation] == (144, 64, 16, 32)


@pytest.mark.parametrize("target", [".jpg", ".png", ".tif", ".bmp"])
@pytest.mark.parametrize("ending", [".jpg", ".png", ".apng", ".tif", ".bmp"])
def test_resolution_is_kept(tmp_path, upscaled, ending, target):
    frames = SECOND_FRAME if ending == ".apng" else {}
    source = saved(tmp_path / f"in{ending}", photo(), dpi=(300, 150), **frames)
    assert Image.open(upscaled(source, target)).info["dpi"] == pytest.approx((300, 150), abs=0.1)


@pytest.mark.parametrize("frames", [{}, SECOND_FRAME])
def test_png_chunks_are_kept_as_they_are_wherever_they_lie(tmp_path, upscaled, frames):
    info = PngImagePlugin.PngInfo()
    info.add_text("parameters", "Steps: 20")
    info.add_itxt("Title", "Formes colorées 写真", lang="fr")
    info.add_text("workflow", "{}" * 999, zip=True)
    info.add(b"gAMA", (35000).to_bytes(4))
    info.add(b"prIv", b"an editor's own")
    source = saved(tmp_path / "in.png", photo(), pnginfo=info, **frames)
    *chunks, end = png.Reader(bytes=source.read_bytes()).chunks()
    with source.open("wb") as file:
        png.write_chunks(file, [*chunks, (b"tEXt", b"Late\0caf\xe9"), end])
    found = set(png.Reader(bytes=upscaled(source).read_bytes()).chunks())
    assert {chunk[:2] for chunk in info.chunks} | {(b"tEXt", b"Late\0caf\xe9")} <= found
    stripped = dict(png.Reader(bytes=upscaled(source, None, "--strip").read_bytes()).chunks())
    assert stripped.keys() & {b"tEXt", b"iTXt", b"zTXt", b"prIv", b"gAMA"} == {b"gAMA"}


@pytest.mark.parametrize("text", ["a face", "café", "写真"])
def test_a_comment_crosses_formats(tmp_path, upscaled, text):
    source = saved(tmp_path / "in.jpg", photo(), comment=text.encode())
    assert Image.open(upscaled(source)).info["comment"] == text.encode()
    assert Image.open(gif := upscaled(source, ".gif")).info["comment"] == text.encode()
    assert opened(upscaled(gif, ".png")).info["Comment"] == text


def test_iptc_is_kept_in_jpeg_and_tiff(tmp_path, upscaled):
    source = saved(tmp_path / "in.jpg", photo(), extra=segment(0xED, IPTC))
    for result in (upscaled(source, ".tif"), upscaled(tmp_path / "out.tif", ".jpg")):
        assert IptcImagePlugin.getiptcinfo(Image.open(result))[2, 120] == b"a caption"


def test_all_that_a_named_format_cannot_hold_is_stated(tmp_path):
    extra = segment(0xED, IPTC) + segment(0xE5, b"a maker's own")
    source = saved(tmp_path / "in.jpg", photo(), comment="a face", extra=extra, dpi=(300, 300))

    def left_out(ending):
        notes = upscale_file(source, format=ending, model=MODEL).notes
        return {note.removesuffix(" is left out") for note in notes if "left out" in note}

    assert left_out("jpg") == set()
    assert b"a maker's own" in (tmp_path / "in_x2.jpg").read_bytes()
    assert left_out("png") == {"IPTC", "application data"}
    assert left_out("webp") == {"IPTC", "application data", "comment", "resolution"}


def test_exif_that_fills_its_segment_as_cameras_do_stays_in_a_jpeg(tmp_path):
    exif = exif_with().tobytes().ljust(65533, b"\0")
    result = upscale_file(saved(tmp_path / "in.jpg", photo(), exif=exif), model=MODEL)
    assert (result.path.suffix, len(Image.open(result.path).info["exif"])) == (".jpg", 65533)


def test_xmp_too_large_for_a_jpeg_is_stated(tmp_path):
    source = saved(tmp_path / "in.webp", photo(), xmp=packet(elements=" " * 70_000))
    assert "XMP is left out" in upscale_file(source, format="jpg", model=MODEL).notes


@pytest.mark.parametrize(
    ("step", "fault", "complaint"),
    [
        ("metadata_chunks", lambda _: b"", "EXIF is missing"),
        ("to_vips", lambda frame, _: pyvips.Image.new_from_array(frame[1:]), "not 16x16"),
        ("to_vips", lambda frame, _: pyvips.Image.black(16, 16, bands=3), "no transparency"),
    ],
)
def test_an_output_that_differs_from_its_input_never_takes_its_name(
    tmp_path, monkeypatch, step, fault, complaint
):
    source = saved(tmp_path / "in.png", noise(8, 8, 4), exif=exif_with())
    monkeypatch.setattr(f"pisr.media.image.png.{step}", fault)
    with pytest.raises(PisrError, match=complaint):
        upscale_file(source, model=MODEL)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_face_regions_stay_on_the_face(tmp_path, upscaled, orientation):
    pixels = np.zeros((40, 80, 3), np.uint8)
    pixels[4:20, 16:24] = 255
    regions = (
        '<mwg-rs:AppliedToDimensions stDim:w="80" stDim:h="40" stDim:unit="pixel"/>'
        "<mwg-rs:Area stArea:x='0.25' stArea:y='0.3' stArea:w='0.1' stArea:h='0.4'/>"
        '<mwg-rs:Area rdf:parseType="Resource"><stArea:h>0.4</stArea:h><stArea:w>0.1</stArea:w>'
        "<stArea:x>0.25</stArea:x><stArea:y>0.3</stArea:y></mwg-rs:Area>"
        "<MPReg:Rectangle>0.2, 0.1, 0.1, 0.4</MPReg:Rectangle>"
    )
    xmp = packet(f'tiff:Orientation="{orientation}"', regions)
    source = saved(tmp_path / "in.jpg", pixels, exif=exif_with(orientation), xmp=xmp, quality=95)
    result = Image.open(upscaled(source))
    text, box = result.info["xmp"].decode(), result.point(lambda v: v > 128).getbbox()
    left, top, right, bottom = np.divide(box, result.size * 2)
    wanted = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
    for letter, value in zip("xywh", wanted, strict=True):
        found = map(float, re.findall(rf"stArea:{letter}(?:='|>)([\d.]+)", text))
        assert list(found) == pytest.approx([value] * 2, abs=0.01)
    rectangle = map(float, re.search(r"Rectangle>([^<]*)", text)[1].split(","))
    assert list(rectangle) == pytest.approx([left, top, *wanted[2:]], abs=0.01)
    assert 'stDim:w="{}" stDim:h="{}"'.format(*result.size) in text
    assert 'tiff:Orientation="1"' in text


def test_a_panoramas_figures_follow_the_scale(tmp_path, upscaled):
    def panorama(scale):
        names = "CroppedAreaImageWidth", "CroppedAreaImageHeight", "FullPanoWidth", "FullPanoHeight"
        names += "CroppedAreaLeft", "CroppedAreaTop"
        values = zip(names, (128, 96, 400, 200, 16, 12), strict=True)
        return packet(
            f'exif:PixelXDimension="{128 * scale:g}" GPano:PoseHeadingDegrees="90"',
            "".join(f"<GPano:{n}Pixels>{v * scale:g}</GPano:{n}Pixels>" for n, v in values),
        )

    source = saved(tmp_path / "in.jpg", photo(), xmp=panorama(1))
    assert Image.open(upscaled(source, None, "--scale", "1.5")).info["xmp"] == panorama(1.5)


def test_a_geotiff_covers_the_same_ground(tmp_path, upscaled):
    tags = {33550: (30.0, 30.0, 0.0), 33922: (10.0, 4.0, 0.0, 5e5, 4e6, 0.0)}
    result = Image.open(upscaled(saved(tmp_path / "in.tif", photo(), tiffinfo=tags)))
    assert (result.tag_v2[33550], result.tag_v2[33922]) == ((15, 15, 0), (20, 8, 0, 5e5, 4e6, 0))


def test_a_thumbnail_is_not_left_on_its_side(upscaled):
    source = shared("cases/images/thumbnail.jpg")
    thumbnail = pyvips.Image.new_from_file(source).get("jpeg-thumbnail-data")
    assert thumbnail not in (result := upscaled(source)).read_bytes()
    assert not Image.open(result).getexif().get_ifd(ExifTags.IFD.IFD1)


CLIP = b"\0\0\0\x18ftypmp42 the moving part"


def test_a_motion_photo_keeps_its_clip_or_stops_pointing_at_it(tmp_path):
    item = f'<Container:Item Item:Semantic="MotionPhoto" Item:Length="{len(CLIP)}"/>'
    directory = (
        f"<Container:Directory><rdf:Seq><rdf:li>{item}</rdf:li></rdf:Seq></Container:Directory>"
    )
    xmp = packet('a:b="c" GCamera:MotionPhoto="1" GCamera:MicroVideoOffset="28"', directory)
    source = saved(tmp_path / "in.jpg", photo(), xmp=xmp, progressive=True)
    source.write_bytes(source.read_bytes() + CLIP)
    kept = upscale_file(source, model=MODEL).path
    assert kept.read_bytes().endswith(b"\xff\xd9" + CLIP)
    assert Image.open(kept).info["xmp"] == xmp
    other = upscale_file(source, model=MODEL, format="png")
    assert "motion photo's clip is left out" in other.notes
    assert opened(other.path).info["xmp"] == packet('a:b="c"')
    assert CLIP not in upscale_file(source, model=MODEL, strip=True, force=True).path.read_bytes()


@pytest.mark.parametrize("orientation", [1, 6])
def test_ultra_hdr_keeps_its_gain_map_turned_with_the_image(tmp_path, upscaled, orientation):
    exif, data = exif_with(orientation), shared("cases/images/ultra-hdr.jpg").read_bytes()
    (source := tmp_path / "in.jpg").write_bytes(
        data[:2] + segment(0xE1, exif.tobytes()) + data[2:] + CLIP
    )
    before, after = (
        pyvips.Image.uhdrload_buffer(p.read_bytes()) for p in (source, upscaled(source))
    )
    old, new = (Image.open(io.BytesIO(image.get("gainmap-data"))) for image in (before, after))
    assert after.get("gainmap-max-content-boost") == before.get("gainmap-max-content-boost")
    turned = old.rotate(-90 * (orientation == 6), expand=True)
    assert gap(new, turned) == 0 or psnr(new, turned) > 40
    result = (tmp_path / "out.jpg").read_bytes()
    length = int(re.search(rb'GainMap"[^>]*Item:Length="(\d+)"', result)[1])
    assert result[-len(CLIP) - length :] == after.get("gainmap-data") + CLIP
    other = upscale_file(source, model=MODEL, format="webp")
    assert "HDR gain map is left out" in other.notes
    assert not re.search(b"hdrgm:Version|GainMap", other.path.read_bytes())


def test_a_grey_profile_is_applied_where_it_cannot_be_kept(tmp_path):
    grey = pyvips.Image.new_from_array(photo()[..., 1], interpretation="b-w")
    grey.icc_transform("sgrey", input_profile="sgrey").write_to_file(tmp_path / "in.png")
    result = upscale_file(tmp_path / "in.png", model=MODEL, format="webp")
    assert "ICC profile is left out, and colours are converted to sRGB" in result.notes
    assert psnr(samples(result.path)[::2, ::2, 0], photo()[..., 1]) > 25
