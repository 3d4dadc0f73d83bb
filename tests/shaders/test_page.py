"""index.html in headless Chromium, driven as people drive it."""

# ruff: noqa: RUF001  (the page writes sizes with a multiplication sign)

import re

import numpy as np
import pytest
from PIL import Image
from support import gap, photo, run

from pisr.export import export
from pisr.runtime import Upscaler

pytestmark = pytest.mark.web
PHONE = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True}
DESKTOP = {"viewport": {"width": 1000, "height": 600}}
SAMPLE = "256×256 → 512×512"


def expect(locator):
    from playwright import sync_api

    sync_api.expect.set_options(timeout=60_000)
    return sync_api.expect(locator)


def wait_for_source(page, sizes):
    expect(page.locator("#sizes")).to_contain_text(sizes)
    expect(page.locator("#ms")).to_have_text(re.compile(r"^[\d.]+$"))


def saved(page):
    with page.expect_download(timeout=60_000) as download:
        page.get_by_role("button", name="Save").press("Enter")
    image = Image.open(download.value.path())
    return download.value.suggested_filename, np.asarray(image.convert("RGB"))


def split(page):
    return int(page.locator("#divider").get_attribute("aria-valuenow"))


def zoom(page):
    return float(page.locator("#zoom-value").inner_text().removesuffix("×"))


def picture(page):
    """Where the result is. The source must lie exactly under it."""
    box = page.locator("#after").bounding_box()
    assert page.locator("#before").bounding_box() == box
    return box


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return export("tiny-x2", tmp_path_factory.mktemp("site"), format="web").path


@pytest.fixture
def opened(visit, serve, folder):
    def open_page(**options):
        page = visit(serve(folder), **options)
        wait_for_source(page, SAMPLE)
        return page

    return open_page


def test_images_are_picked_dropped_adjusted_and_saved(opened, tmp_path):
    page = opened(**DESKTOP)
    assert float(page.inner_text("#ms")) > 0
    name, sample = saved(page)
    assert (name, sample.shape) == ("sample-x2.png", (512, 512, 3)) and sample.std() > 50

    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(np.rot90(photo())).save(tmp_path / "my.photo.png", exif=turned)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Open").click()
    chooser.value.set_files(tmp_path / "my.photo.png")
    wait_for_source(page, "128×96 → 256×192")
    for strength in (1, 0, 2):
        page.get_by_label("Strength").fill(str(strength))
        name, result = saved(page)
        assert name == "my.photo-x2.png"
        assert gap(result, Upscaler("tiny-x2", strength=strength)(photo())) <= 8

    def drop(name, content):
        script = """([name, bytes]) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
            document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }"""
        page.evaluate(script, [name, list(content)])

    drop("<b>notes.png", b"not an image")
    expect(page.get_by_role("status")).to_contain_text("<b>notes.png is not an image or a video")
    assert gap(saved(page)[1], result) == 0

    Image.new("RGB", (20000, 2), "teal").save(tmp_path / "long.png")
    drop("long", (tmp_path / "long.png").read_bytes())
    expect(page.get_by_role("status")).to_contain_text(
        "too large for this device, so this is its middle"
    )
    assert gap(saved(page)[1], np.full((4, 4096, 3), (0, 128, 128))) == 0

    page.get_by_role("button", name="Sample").click()
    wait_for_source(page, SAMPLE)


def test_the_mouse_and_the_keyboard_compare_zoom_and_pan(opened):
    page = opened(**DESKTOP)
    whole = picture(page)
    page.keyboard.press("Tab")
    page.keyboard.press("+")
    zoomed = picture(page)
    assert zoom(page) == 1.5 and zoomed["width"] == pytest.approx(1.5 * whole["width"], abs=1)
    page.keyboard.press("ArrowDown")
    assert picture(page)["y"] < zoomed["y"]
    for key in ("0", "Tab", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    assert picture(page) == whole and split(page) == 60
    page.keyboard.press("Home")
    assert split(page) == 0
    reached = []
    for _ in range(6):
        page.keyboard.press("Tab")
        reached.append(page.evaluate("document.activeElement.id"))
    assert reached == ["strength", "zoom", "open", "camera", "sample", "save"]

    x, y = whole["x"] + whole["width"] / 4, whole["y"] + whole["height"] / 4
    page.mouse.move(x + 50, y)
    page.mouse.down()
    page.mouse.move(x, y)
    page.mouse.up()
    assert split(page) == 25
    page.mouse.wheel(0, -200)
    expect(page.locator("#zoom-value")).not_to_have_text("1.0×")
    zoomed = picture(page)
    assert zoomed["x"] + zoomed["width"] / 4 == pytest.approx(x, abs=1)
    page.get_by_label("Zoom", exact=True).fill("2")
    assert zoom(page) == 4
    page.mouse.dblclick(x + 100, y)
    assert picture(page) == whole


def test_it_fits_a_phone_and_works_by_touch(opened):
    page = opened(**PHONE)
    assert page.evaluate("[document.body.scrollWidth, document.body.scrollHeight]") == [360, 640]
    for control in page.locator("button:visible, input:visible, #divider").all():
        box = control.bounding_box()
        assert min(box["width"], box["height"]) >= 44 and box["y"] + box["height"] <= 640
    session, whole = page.context.new_cdp_session(page), picture(page)
    y = whole["y"] + whole["height"] / 2

    def swipe(*fingers):
        start, end = (
            [{"x": x, "y": y, "id": i} for i, x in enumerate(xs)]
            for xs in zip(*fingers, strict=True)
        )
        for kind, points in (("touchStart", start), ("touchMove", end), ("touchEnd", [])):
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    swipe((180, 180 + whole["width"] / 4))
    assert split(page) == 75
    swipe((100, 50), (200, 250))
    assert (zoom(page), split(page)) == (2, 75)
    left = picture(page)["x"]
    swipe((100, 60))
    assert picture(page)["x"] == pytest.approx(left - 40, abs=1) and split(page) == 75


def test_a_video_plays_pauses_and_seeks(opened, tmp_path):
    page = opened(**DESKTOP)
    fade = "color=white:s=48x32:d=2:r=10,fade=in:0:20"
    run("ffmpeg", "-f", "lavfi", "-i", fade, "-pix_fmt", "yuv420p", tmp_path / "fade.mp4")
    page.set_input_files("#file", tmp_path / "fade.mp4")
    wait_for_source(page, "48×32 → 96×64")
    expect(page.locator("#seek")).not_to_have_value("0")
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    for position in (800, 200):
        page.locator("#seek").fill(str(position))
        level = "before.getContext('2d').getImageData(9, 9, 1, 1).data[1]"
        page.wait_for_function(f"() => Math.abs({level} - {position * 0.255}) < 15")
        assert saved(page)[1].mean() == pytest.approx(position * 0.255, abs=15)


def test_the_camera_starts_switches_and_stops(opened):
    record = """{
        const real = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
        window.streams = [];
        navigator.mediaDevices.getUserMedia = async (wanted) => {
            streams.push(await real(wanted));
            return streams.at(-1);
        };
    }"""
    page = opened(script=record, **PHONE)
    camera = page.get_by_role("button", name="Camera", exact=True)
    page.context.grant_permissions([])
    camera.tap()
    expect(page.get_by_role("status")).to_contain_text("camera is blocked")
    page.context.grant_permissions(["camera"])
    camera.tap()
    wait_for_source(page, "640×480 → 1280×960")
    page.get_by_role("button", name="Switch camera").tap()
    page.wait_for_function("() => streams.length == 2")
    expect(camera).to_have_attribute("aria-pressed", "true")
    assert page.evaluate("streams.map((stream) => stream.active)") == [False, True]
    camera.tap()
    wait_for_source(page, SAMPLE)
    assert page.evaluate("streams.map((stream) => stream.active)") == [False, False]


def test_a_page_that_cannot_run_says_why(visit, serve, folder, no_webgl2):
    expect(visit(serve(folder), no_webgl2).get_by_role("status")).to_contain_text("needs WebGL2")
    from_disk = visit((folder / "index.html").as_uri())
    expect(from_disk.get_by_role("status")).to_contain_text("python3 -m http.server")
