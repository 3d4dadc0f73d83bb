"""A site: the network as WebGL2 shaders in model.json, the module that runs them, and a page."""

import base64
import json
import re
from fractions import Fraction
from pathlib import Path
from typing import Any

import pisr.runtime
from pisr.export.writers.shaders.arithmetic import Cell, texels
from pisr.export.writers.shaders.passes import Value, plan
from pisr.networks.graph import Conv, Graph
from pisr.runtime.metadata import ModelInfo, with_checksum

WEB_FORMAT = 1  # pisr.js runs only its own
DRAW_BUFFERS = 4  # the most that every WebGL2 device has
_PRELUDE = """#version 300 es
precision highp float;
precision highp int;
precision highp sampler2D;
precision highp sampler2DArray;
uniform ivec2 origin;
// Each pixel of a block has its own layers, one for each group of four channels.
ivec3 place(ivec2 pixel, int block, int groups, int group) {
  ivec2 phase = pixel % block;
  return ivec3(pixel / block, (phase.y * block + phase.x) * groups + group);
}"""


def _texture(value: Value) -> str:
    """Values share a texture array if they have one slot and one shape."""
    if value.name == "input":
        return "image"
    cells = Fraction(value.resolution, value.block)
    return f"t{value.slot}_{len(texels(value))}_{cells.numerator}_{cells.denominator}"


def _offset(graph: Graph, value: Value) -> str:
    """What brings an int8 value into the 0 to 1 of an 8-bit texture."""
    op = graph[value.name]
    levels = op.quant.zero_point + 128 if isinstance(op, Conv) and op.quant else 0
    return f"{levels}.0 / 255.0"


def _pass(
    graph: Graph, info: ModelInfo, values: dict[str, Value], value: Value, first: int
) -> dict[str, Any]:
    """The pass that draws a value's layers from `first` on."""
    samplers: dict[str, str] = {}

    def fetch(source: Value, pixel: str, group: int) -> str:
        name, block = _texture(source), source.block
        if source.name == "input":
            samplers[name] = "sampler2D"
            inside = f"clamp(origin + {pixel} - {info.halo}, ivec2(0), textureSize({name}, 0) - 1)"
            return f"texelFetch({name}, {inside}, 0)"
        samplers[name] = "sampler2DArray"
        place = f"ivec3({pixel}, {group})"
        if block > 1:
            place = f"place({pixel}, {block}, {source.groups}, {group})"
        return f"texelFetch({name}, {place}, 0) - {_offset(graph, source)}"

    cell = Cell(graph, values, value, fetch)
    results = [cell.vec4(samples) for samples in texels(value)[first : first + DRAW_BUFFERS]]
    lines = [
        _PRELUDE,
        *(f"uniform {kind} {name};" for name, kind in samplers.items()),
        *(f"layout(location = {i}) out vec4 result{i};" for i in range(len(results))),
        "void main() {",
        "ivec2 cell = ivec2(gl_FragCoord.xy);",
        *cell.lines,
        *(f"result{i} = {result} + {_offset(graph, value)};" for i, result in enumerate(results)),
        "}",
    ]
    return {
        "writes": _texture(value),
        "layers": list(range(first, first + len(results))),
        "extra": value.extra // value.block,
        "shader": "\n".join(lines),
    }


def _model(graph: Graph, info: ModelInfo) -> str:
    values = plan(graph)
    textures: dict[str, dict[str, float]] = {}
    passes: list[dict[str, Any]] = []
    for value in list(values.values())[1:]:
        layers = len(texels(value))
        resolution = float(value.resolution / value.block)
        shape = {"resolution": resolution, "extra": 0, "layers": layers}
        texture = textures.setdefault(_texture(value), shape)
        texture["extra"] = max(texture["extra"], value.extra // value.block)
        passes += (_pass(graph, info, values, value, i) for i in range(0, layers, DRAW_BUFFERS))
    model = {
        "info": json.loads(info.to_json()),
        "web_format": WEB_FORMAT,
        "textures": textures,
        "passes": passes,
    }
    return json.dumps(model)


def _sources() -> Path:
    """runtime/web, which a wheel holds as pisr/web."""
    package = Path(pisr.runtime.__file__).parent.parent
    return package / "web" if (package / "web").is_dir() else package.parent / "web"


def _page(folder: Path) -> str:
    """index.html, with its style, scripts and sample inside it."""
    page = (folder / "index.html").read_text("utf-8")
    sample = base64.b64encode((folder / "sample.jpg").read_bytes()).decode()
    page = page.replace('"sample.jpg"', f'"data:image/jpeg;base64,{sample}"')
    for link, element in (
        (r'<link rel="stylesheet" href="(.+?)">', "<style>\n{}</style>"),
        (r'<script type="module" src="(.+?)"></script>', '<script type="module">\n{}</script>'),
    ):
        for found in re.finditer(link, page):
            page = page.replace(found[0], element.format((folder / found[1]).read_text("utf-8")))
    return page


def write_web(graph: Graph, info: ModelInfo) -> dict[str, bytes]:
    """The site's files, from an int8 RGB graph, whose values 8-bit textures hold exactly."""
    folder, stamp = _sources(), info.to_json()  # tells a later export that a file is unedited
    files = {
        "model.json": _model(graph, info),
        "pisr.js": f"{(folder / 'pisr.js').read_text('utf-8')}// {stamp}\n",
        "index.html": f"{_page(folder)}<!-- {stamp} -->\n",
    }
    return {name: with_checksum(text.encode()) for name, text in files.items()}
