"""pisr.js in headless Chromium, against Python's Upscaler."""

import base64
import io
import re

import numpy as np
import pytest
from PIL import Image
from skimage.data import astronaut
from support import examples, gap, noise, photo, psnr, run

from pisr.benchmarks.metrics import studio_luma
from pisr.data.resize import bicubic
from pisr.export import export
from pisr.runtime import Upscaler, catalog

pytestmark = pytest.mark.web
HARNESS = """<!doctype html><link rel="icon" href="data:,"><script type="module">
import { Upscaler } from "./pisr.js";
const canvas = document.createElement("canvas");
async function image(src, more) {
  const made = Object.assign(new Image(), more, { src });
  await made.decode();
  return made;
}
const event = (target, name) => new Promise((done) => target.addEventListener(name, done));
Object.assign(window, { Upscaler, canvas, image, event });
</script>"""
SCORED = [
    name for name in catalog.bundled_names() if re.fullmatch(r"tiny-x2|small-x(\d|2-heavy)", name)
]
LOAD = "async () => { window.upscaler = await Upscaler.load('model.json', canvas); }"


def to_url(pixels):
    Image.fromarray(pixels).save(png := io.BytesIO(), "png")
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()


def shown(page, mode="RGB"):
    png = base64.b64decode(page.evaluate("canvas.toDataURL()").partition(",")[2])
    return np.asarray(Image.open(io.BytesIO(png)).convert(mode))


def draw(page, pixels, size, strength=1.0):
    script = """async ([src, width, height, strength]) => {
        Object.assign(canvas, { width, height });
        upscaler.strength = strength;
        return upscaler.draw(await image(src));
    }"""
    assert page.evaluate(script, [to_url(pixels), *size, strength])
    return shown(page, "RGBA" if pixels.shape[2] == 4 else "RGB")


def assert_close(result, expected, levels=1):
    """A tie that rounds the other way in an early layer can grow to a few levels."""
    assert gap(result, expected) <= 8 * levels
    assert np.mean(np.square(result.astype(float) - expected)) <= (0.5 * levels) ** 2


@pytest.fixture
def site(visit, serve, tmp_path):
    """site(model) is a page in which `upscaler` draws that model on `canvas`."""

    def open_site(model="tiny-x2", script="", **options):
        export(model, tmp_path, format="web", **options)
        (tmp_path / "test.html").write_text(HARNESS)
        page = visit(serve(tmp_path) + "test.html", script)
        page.evaluate(LOAD)
        return page

    return open_site


@pytest.mark.parametrize("name", SCORED)
def test_it_scores_as_python_does(site, name):
    scale, truth = int(name.split("-")[1][1]), astronaut()[24:228, 120:372]
    small = bicubic(truth, 204 // scale, 252 // scale)
    ours, python = draw(site(name), small, (252, 204)), Upscaler(name)(small)
    assert_close(ours, python)
    for view in (np.asarray, studio_luma):
        assert abs(psnr(view(ours), view(truth)) - psnr(view(python), view(truth))) <= 0.1


@pytest.mark.parametrize(
    "spec",
    [
        {"scale": 3, "input": "rgb", "channels": 22, "kernels": (3, 1, 2, 2)},
        {"family": "unet", "input": "rgb", "widths": (4, 6, 8), "depths": (2, 0, 1, 1, 1)},
        {"family": "vdsr", "channels": 4, "kernels": (3, 3, 3)},
    ],
    ids=str,
)
def test_any_architecture_matches_python_across_tiles(site, shaken, spec, tmp_path):
    model = shaken(**spec)
    page, python = site(model), Upscaler(export(model, tmp_path / "model.tflite").path)
    wide = np.tile(photo(7, 211), (1, 5, 1))
    for image in (photo(1, 1), photo(37, 51), wide, wide.swapaxes(0, 1).copy()):
        expected = python(image)
        assert_close(draw(page, image, expected.shape[1::-1]), expected)


@pytest.mark.parametrize("strength", [0.5, 2])
def test_a_fixed_strength_matches_its_tflite_file(site, strength, tmp_path):
    python = Upscaler(export("tiny-x2", tmp_path / "model.tflite", strength=strength).path)
    assert_close(draw(site(strength=strength), photo(), (256, 192)), python(photo()), 2)


def test_any_size_and_strength_match_python_as_both_change(site):
    page, random = site(), np.random.default_rng(0)
    cases = [
        (2, 2, 0),
        (2, 2, 0.5),
        (2, 2, 2),
        (1, 1, 1),
        (0.3, 0.3, 1),
        (1.1, 1.1, 1),
        (3, 0.4, 1),
    ]
    for across, down, strength in [*cases, *random.uniform((0.6, 0.6, 0), (4, 4, 2), (6, 3))]:
        image = photo(*random.integers(30, 70, 2))
        size = round(image.shape[1] * across), round(image.shape[0] * down)
        expected = Upscaler("tiny-x2", strength=strength)(image, size=size)
        assert_close(draw(page, image, size, strength), expected, 2)


def test_alpha_is_kept_and_hidden_colour_is_not(site):
    page, y, x = site(), *np.ogrid[:48, :64]
    alpha = np.clip(60 * (20 - np.hypot(y - 24, x - 32)), 0, 255).astype(np.uint8)
    image = np.dstack([photo(48, 64), alpha])
    spoilt = np.dstack([np.where(alpha[..., None], photo(48, 64), noise(48, 64, 3)), alpha])
    for size in ((128, 96), (100, 75)):
        result, expected = draw(page, image, size), Upscaler("tiny-x2")(image, size=size)
        assert gap(draw(page, spoilt, size), result) == 0
        assert gap(result[..., 3], expected[..., 3]) <= 1
        assert_close(*(each[..., :3] * (each[..., 3:] / 255) for each in (result, expected)), 2)


def test_every_kind_of_source_gives_the_same_pixels(site, tmp_path):
    page = site()
    Image.fromarray(photo()).save(tmp_path / "in.png")
    run("ffmpeg", "-i", "in.png", "-pix_fmt", "yuv420p", "-lossless", "1", "in.webm", cwd=tmp_path)
    page.evaluate("""async () => {
        window.video = Object.assign(document.createElement("video"), { muted: true });
        window.early = upscaler.draw(video);
        video.src = "in.webm";
        await new Promise((done) => video.requestVideoFrameCallback(done));
        window.copy = Object.assign(document.createElement("canvas"), { width: 128, height: 96 });
        copy.getContext("2d").drawImage(video, 0, 0);
        Object.assign(canvas, { width: 256, height: 192 });
    }""")
    assert page.evaluate("early") is False
    pixels = "copy.getContext('2d').getImageData(0, 0, 128, 96)"
    frame = np.uint8(page.evaluate(f"[...{pixels}.data]")).reshape(96, 128, 4)[..., :3]
    assert psnr(frame, photo()) > 25
    expected = Upscaler("tiny-x2")(frame)
    for source in (
        "video",
        "copy",
        pixels,
        "await createImageBitmap(copy)",
        "new VideoFrame(video)",
    ):
        assert page.evaluate(f"async () => (canvas.width = 256) && upscaler.draw({source})")
        assert_close(shown(page), expected, 2)


def test_it_survives_a_lost_context_and_draws_the_image_again(site):
    page = site()
    expected = draw(page, photo(), (256, 192))
    script = """async (src) => {
        const source = await image(src);
        const extension = canvas.getContext("webgl2").getExtension("WEBGL_lose_context");
        extension.loseContext();
        await event(canvas, "webglcontextlost");
        const drew = upscaler.draw(source);
        await new Promise((done) => setTimeout(done));
        extension.restoreContext();
        await event(canvas, "webglcontextrestored");
        return drew;
    }"""
    for _ in range(2):
        assert page.evaluate(script, to_url(photo())) is False
        assert gap(shown(page), expected) == 0
    assert gap(draw(page, photo(), (256, 192)), expected) == 0


def test_it_frees_what_it_holds(site):
    count = """{
        window.live = new Set();
        const gl = WebGL2RenderingContext.prototype;
        for (const kind of ["Texture", "Framebuffer", "Program", "Shader", "Buffer"]) {
            const [create, remove] = [gl["create" + kind], gl["delete" + kind]];
            gl["create" + kind] = function (...a) {
                const made = create.apply(this, a);
                live.add(made);
                return made;
            };
            gl["delete" + kind] = function (made) { live.delete(made); remove.call(this, made); };
        }
    }"""
    page, held = site(script=count), set()
    for side in (20, 31, 40):
        expected = draw(page, photo(side, side), (70, 70), 0.5)
        held.add(page.evaluate("live.size"))
    assert len(held) == 1 and held != {0}
    assert page.evaluate("upscaler.dispose(), live.size") == 0
    with pytest.raises(Exception, match="disposed"):
        draw(page, photo(), (256, 192))
    page.evaluate(LOAD)
    assert gap(draw(page, photo(40, 40), (70, 70), 0.5), expected) == 0


def test_bad_input_gets_a_clear_error_and_does_no_harm(site, serve, tmp_path):
    page = site()
    expected = draw(page, photo(), (256, 192))
    Image.fromarray(photo()).save(tmp_path / "in.png")
    for code, words in [
        (f"upscaler.draw(await image('{serve(tmp_path)}in.png'))", "another origin.*CORS"),
        ("upscaler.draw(new ImageData(20000, 1))", "20000x1, is too large for this GPU"),
        ("upscaler.draw(new Image())", "no pixels"),
        ("upscaler.draw('in.png')", "give an image"),
        ("upscaler.draw(null)", "give an image"),
        ("canvas.width = 20000; upscaler.draw(new ImageData(9, 9))", "canvas, 20000x192, is too"),
        ("upscaler.strength = NaN", "from 0 to 2"),
        ("await Upscaler.load('missing.json', canvas)", "missing.json.*404"),
        ("await Upscaler.load('index.html', canvas)", "index.html is not a model"),
    ]:
        with pytest.raises(Exception, match=words):
            page.evaluate(f"async () => {{ {code} }}")
        assert gap(draw(page, photo(), (256, 192)), expected) == 0


def test_a_browser_without_webgl2_is_told_so(site, no_webgl2):
    with pytest.raises(Exception, match="needs WebGL2"):
        site(script=no_webgl2)


def test_the_manual_s_example_runs(site, tmp_path):
    Image.fromarray(photo()).save(tmp_path / "photo.png")
    page = site()
    (tmp_path / "example.html").write_text(examples("docs/web.md", "html")[0])
    page.goto(page.url.replace("test.html", "example.html"))
    page.wait_for_function("(window.canvas = document.querySelector('canvas')).width == 256")
    assert_close(shown(page), Upscaler("tiny-x2")(photo()))
