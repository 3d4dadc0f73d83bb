import functools
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

CHROMIUM_FLAGS = [
    *(
        "--use-angle=swiftshader",
        "--enable-unsafe-swiftshader",
        "--use-fake-device-for-media-stream",
    ),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-quic", "--no-first-run", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="session")
def shaken():
    """shaken(**spec) is a seeded Checkpoint in which every weight and bias counts."""

    @functools.cache
    def checkpoint(**spec):
        import torch

        from pisr.networks.checkpoint import Checkpoint
        from pisr.networks.spec import ModelSpec
        from pisr.networks.students import make_student

        with torch.random.fork_rng():
            torch.manual_seed(0)
            student = make_student(ModelSpec(**spec)).requires_grad_(False)
            for parameter in student.parameters():
                parameter += 0.005 * torch.randn_like(parameter)
        return Checkpoint(student)

    return checkpoint


class _Files(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="session")
def serve():
    """serve(folder) is the address of a new static server on this machine, so a new origin."""
    servers = []

    def start(folder):
        server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_Files, directory=folder))
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        servers.append(server)
        return f"http://127.0.0.1:{server.server_port}/"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on the PATH; run .ci/install web"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture
def visit(browser):
    """visit(address) is a new page. It fails the test if it throws, or asks for another host."""
    contexts, faults = [], []

    def check_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "blob:", "data:", "file:")):
            faults.append(request.url)

    def check_message(message):
        if "GL_INVALID" in message.text or "WebGL: INVALID" in message.text:
            faults.append(message.text)

    def new_page(address, script="", **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("request", check_request)
        page.on("console", check_message)
        page.add_init_script(script)
        page.goto(address)
        return page

    yield new_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture(scope="session")
def no_webgl2():
    """A script for `visit`, after which canvases answer as in a browser without WebGL2."""
    return """{
        const real = HTMLCanvasElement.prototype.getContext;
        HTMLCanvasElement.prototype.getContext = function (kind, options) {
            return kind === "webgl2" ? null : real.call(this, kind, options);
        };
    }"""
