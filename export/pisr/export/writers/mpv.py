"""A user shader for mpv, libplacebo and ffmpeg, which enlarges the luma plane."""

from collections.abc import Iterable
from itertools import product
from math import isqrt

from pisr.export.writers.shaders.arithmetic import Cell, texel, texels
from pisr.export.writers.shaders.passes import Value, plan
from pisr.networks.graph import Graph
from pisr.runtime.errors import PisrError
from pisr.runtime.metadata import ModelInfo, with_checksum

MAX_BINDS = 16  # textures to a pass, in both mpv and libplacebo
THREADS = (16, 8)  # 128, the most that every GPU with compute shaders allows
IMAGE = "PISR_IMAGE"
WHEN = "OUTPUT.w OUTPUT.h * LUMA.w LUMA.h * >"  # areas, which rotation does not change


class _Hooks:
    """A shader's passes so far, and what both forms need to add one."""

    def __init__(self, graph: Graph, info: ModelInfo) -> None:
        self.graph, self.info, self.values = graph, info, plan(graph)
        self.passes: list[str] = []
        self._binds = {"HOOKED": None}
        # mpv rotates only in HOOKED_texOff. Whole levels are exact in a half-float texture.
        self.add("input", [f"SAVE {IMAGE}"], ["vec4 hook() { return HOOKED_texOff(0) * 255.0; }"])

    def read(self, texture: str, position: str) -> str:
        self._binds[texture] = None
        return f"texelFetch({texture}_raw, {position}, 0)"

    def read_image(self, pixel: str) -> str:
        """Only the image's edge is repeated. Later textures are larger than it, by their halo."""
        inside = f"clamp({pixel} - {self.info.halo}, ivec2(0), ivec2({IMAGE}_size) - 1)"
        return f"{self.read(IMAGE, inside)} * (1.0 / 255.0)"

    def save(self, value: Value, texture: str, across: float = 1, down: float = 1) -> list[str]:
        """The directives for a texture with so many texels to each of the value's pixels.

        mpv's expressions cannot round up to the alignment, so they allow for the most padding.
        """
        padding = value.resolution * (self.info.alignment - 1) + value.extra
        width, height = (
            f"{float(n * value.resolution)} * {float(n * padding)} +" for n in (across, down)
        )
        return [
            f"SAVE {texture}",
            f"WIDTH {IMAGE}.w {width}",
            f"HEIGHT {IMAGE}.h {height}",
            "COMPONENTS 4",
        ]

    def replace_luma(self) -> list[str]:
        scale = self.info.scale
        return [f"WIDTH {IMAGE}.w {scale} *", f"HEIGHT {IMAGE}.h {scale} *", "COMPONENTS 1"]

    def add(self, name: str, directives: Iterable[str], code: Iterable[str]) -> None:
        """It binds the textures that were read since the last pass."""
        if len(self._binds) > MAX_BINDS:
            raise PisrError(
                f"layer {name} reads {len(self._binds)} textures in the fragment form, and mpv "
                f"binds at most {MAX_BINDS}; leave out --fragment, or choose a narrower model"
            )
        binds = [f"BIND {texture}" for texture in self._binds]
        header = [f"DESC pisr {name}", "HOOK LUMA", *binds, *directives, f"WHEN {WHEN}"]
        self.passes.append("\n".join([*(f"//!{line}" for line in header), *code]))
        self._binds = {}


def _packing(value: Value) -> tuple[int, int]:
    """The columns and rows of texels that hold a pixel's channels, in the compute form."""
    rows = max(n for n in range(1, isqrt(value.groups) + 1) if value.groups % n == 0)
    return value.groups // rows, rows


def _packed(value: Value, pixel: str, group: int) -> str:
    columns, rows = _packing(value)
    return f"({pixel}) * ivec2({columns}, {rows}) + ivec2({group % columns}, {group // columns})"


def _add_compute(hooks: _Hooks, value: Value) -> None:
    """One pass, which writes all of a value's channels to one texture."""

    def fetch(source: Value, pixel: str, group: int) -> str:
        if source.name == "input":
            return hooks.read_image(pixel)
        return hooks.read(f"PISR{source.slot}", _packed(source, pixel, group))

    block, is_output = value.block, value.name == "output"
    cell = Cell(hooks.graph, hooks.values, value, fetch)
    for y, x, group in product(range(block), range(block), range(value.groups)):
        result = cell.vec4(texel(value, y, x, group))
        if is_output:
            result = f"clamp({result}, 0.0, 1.0)"
        place = _packed(value, f"cell * {block} + ivec2({x}, {y})", group)
        cell.lines.append(f"imageStore(out_image, {place}, {result});")
    (columns, rows), (across, down) = _packing(value), THREADS
    target = (
        hooks.replace_luma() if is_output else hooks.save(value, f"PISR{value.slot}", columns, rows)
    )
    compute = f"COMPUTE {across * block * columns} {down * block * rows} {across} {down}"
    start = ["void hook() {", "ivec2 cell = ivec2(gl_GlobalInvocationID.xy);"]
    hooks.add(value.name, [*target, compute], [*start, *cell.lines, "}"])


def _add_fragment(hooks: _Hooks, value: Value) -> None:
    """A pass for each four channels. A block's pixels are made apart, and then interleaved."""

    def fetch(source: Value, pixel: str, group: int) -> str:
        if source.name == "input":
            return hooks.read_image(pixel)
        return hooks.read(f"PISR{source.slot}_{group}", pixel)

    block, is_output = value.block, value.name == "output"
    start = ["vec4 hook() {", "ivec2 cell = ivec2(gl_FragCoord.xy);"]
    interleaved = block > 1 or is_output
    prefix = "PISR_PHASE" if interleaved else f"PISR{value.slot}_"
    for index, samples in enumerate(texels(value)):
        cell = Cell(hooks.graph, hooks.values, value, fetch)
        result = cell.vec4(samples)
        target = hooks.save(value, f"{prefix}{index}", 1 / block, 1 / block)
        hooks.add(value.name, target, [*start, *cell.lines, f"return {result};", "}"])
    for group in range(value.groups if interleaved else 0):
        code = [*start, f"int phase = cell.y % {block} * {block} + cell.x % {block};"]
        code.append("vec4 v = vec4(0.0);")
        for index, source in enumerate(range(group, len(texels(value)), value.groups)):
            found = hooks.read(f"{prefix}{source}", f"cell / {block}")
            code.append(f"if (phase / {4 if is_output else 1} == {index}) v = {found};")
        result = "vec4(clamp(v[phase % 4], 0.0, 1.0))" if is_output else "v"
        target = (
            hooks.replace_luma() if is_output else hooks.save(value, f"PISR{value.slot}_{group}")
        )
        hooks.add(value.name, target, [*code, f"return {result};", "}"])


def write_mpv(graph: Graph, info: ModelInfo, fragment: bool = False) -> bytes:
    """From a float luma graph. The `fragment` form is slower, and needs no compute shaders."""
    hooks = _Hooks(graph, info)
    for value in list(hooks.values.values())[1:]:
        (_add_fragment if fragment else _add_compute)(hooks, value)
    title = f"// Written by pisr-export, for mpv, libplacebo and ffmpeg.\n// {info.to_json()}"
    return with_checksum("\n\n".join([title, *hooks.passes]).encode() + b"\n")
