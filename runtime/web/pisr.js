/** Runs a model from `pisr-export --format web` on WebGL2. Apache-2.0. */

/**
 * @typedef {object} ModelInfo
 * @property {number} scale
 * @property {number} alignment A tile's sides and origin are multiples of this.
 * @property {boolean} [research_only] Whether the weights are for research only, if that is known.
 *
 * @typedef {object} Model What model.json holds. For a tile's side n, a texture's side is
 *   `resolution * n + extra`, and a pass draws as much of it as its own `extra` gives.
 * @property {number} web_format
 * @property {ModelInfo} info
 * @property {Record<string, {resolution: number, extra: number, layers: number}>} textures
 * @property {{writes: string, layers: number[], extra: number, shader: string}[]} passes
 *
 * @typedef {[width: number, height: number]} Size
 * @typedef {[x: number, y: number, width: number, height: number]} Area
 */

const WEB_FORMAT = 1;
const TILE = 1024; // bounds the memory that features take, and how long one draw call runs

const VERTEX = `#version 300 es
void main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); }`;

// Row 0 of a texture is the image's top row, and its alpha is straight. The canvas is the other way
// up, and premultiplied.
const PRELUDE = `#version 300 es
precision highp float;
precision highp int;
precision highp sampler2D;
precision highp sampler2DArray;
uniform sampler2D source;
uniform ivec2 size;
uniform bool toCanvas, sourceAlpha;
out vec4 result;
vec4 shade(ivec2 pixel);
float cubic(float t) {
  return t < 1.0 ? (1.5 * t - 2.5) * t * t + 1.0 : ((2.5 - 0.5 * t) * t - 4.0) * t + 2.0;
}
// Between four opaque pixels, or four invisible ones, the cubic kernel would only be clamped.
float alphaAt(vec2 place) {
  float linear = textureLod(source, place, 0.0).a, sum = 0.0;
  if (linear == 0.0 || linear == 1.0) return linear;
  ivec2 lengths = textureSize(source, 0);
  vec2 centre = place * vec2(lengths) - 0.5;
  for (int x = -1; x < 3; x++) {
    float column = 0.0;
    for (int y = -1; y < 3; y++) {
      ivec2 tap = clamp(ivec2(floor(centre)) + ivec2(x, y), ivec2(0), lengths - 1);
      column += cubic(abs(float(y) - fract(centre.y))) * texelFetch(source, tap, 0).a;
    }
    sum += cubic(abs(float(x) - fract(centre.x))) * clamp(column, 0.0, 1.0);
  }
  return clamp(sum, 0.0, 1.0);
}
void main() {
  ivec2 pixel = ivec2(gl_FragCoord.xy);
  if (toCanvas) pixel.y = size.y - 1 - pixel.y;
  result = clamp(shade(pixel), 0.0, 1.0);
  if (sourceAlpha) result.a = alphaAt((vec2(pixel) + 0.5) / vec2(size));
  if (toCanvas) result.rgb *= result.a;
}`;

// Invisible pixels take their neighbours' colour, so that their own never reaches the output.
const FILL = `${PRELUDE}
vec4 at(ivec2 pixel) { return textureLod(source, (vec2(pixel) + 0.5) / vec2(size), 0.0); }
vec4 around(ivec2 pixel, int radius) {
  ivec2 low = max(pixel - radius, 0), high = min(pixel + radius, size - 1);
  vec4 sum = vec4(0);
  for (int y = low.y; y <= high.y; y++) for (int x = low.x; x <= high.x; x++) {
    vec4 colour = at(ivec2(x, y));
    sum += vec4(colour.rgb, 1) * colour.a;
  }
  return sum;
}
vec4 shade(ivec2 pixel) {
  vec4 colour = at(pixel);
  if (colour.a > 0.125) return colour;
  vec4 sum = around(pixel, 1);
  if (sum.a == 0.0) sum = around(pixel, 5);
  return vec4(sum.rgb / max(sum.a, 1e-6), colour.a);
}`;

// Catmull-Rom along one axis. Its kernel is stretched by "unit", against aliasing.
const RESAMPLE = `${PRELUDE}
uniform sampler2D from;
uniform ivec2 axis;
uniform float unit;
vec4 shade(ivec2 pixel) {
  ivec2 lengths = textureSize(from, 0);
  float centre = dot((vec2(pixel) + 0.5) * vec2(lengths) / vec2(size), vec2(axis)) - 0.5;
  vec4 sum = vec4(0);
  float total = 0.0;
  for (int tap = int(ceil(centre - 2.0 * unit)); float(tap) < centre + 2.0 * unit; tap++) {
    float weight = cubic(abs(float(tap) - centre) / unit);
    ivec2 place = clamp(pixel * (1 - axis) + tap * axis, ivec2(0), lengths - 1);
    sum += weight * texelFetch(from, place, 0);
    total += weight;
  }
  return sum / total;
}`;

// The network leaves one layer for each pixel of a scale x scale block.
const INTERLEAVE = `${PRELUDE}
uniform sampler2DArray phases;
uniform sampler2D base;
uniform ivec2 origin;
uniform int scale;
uniform float strength;
vec4 shade(ivec2 pixel) {
  ivec2 cell = pixel / scale, phase = pixel - cell * scale;
  vec3 colour = texelFetch(phases, ivec3(cell - origin, phase.y * scale + phase.x), 0).rgb;
  if (strength != 1.0) colour = mix(texelFetch(base, pixel, 0).rgb, colour, strength);
  return vec4(colour, 1);
}`;

/** @param {TexImageSource} source @returns {Size} */
function sizeOf(source) {
  if ("videoWidth" in source) return [source.videoWidth, source.videoHeight];
  if ("naturalWidth" in source) return [source.naturalWidth, source.naturalHeight];
  if ("displayWidth" in source) return [source.displayWidth, source.displayHeight];
  return [source.width, source.height];
}

/** Enlarges images and video frames into a canvas. Make one with `Upscaler.load`. */
export class Upscaler {
  /** @type {Map<string, {program: WebGLProgram, uniforms: [string, number, WebGLUniformLocation | null][]}>} */
  #programs = new Map();
  /** @type {Map<string, WebGLTexture>} */
  #textures = new Map();
  /** @type {Map<string, WebGLFramebuffer>} */
  #framebuffers = new Map();
  /** @type {TexImageSource | undefined} What to draw again when a lost context comes back. */
  #last;
  #sizes = ""; // those of the source and the canvas, which the textures were made for
  #strength = 1;
  #listening = new AbortController();
  #gl;
  #model;

  /**
   * @param {string | URL} url Of a model.json.
   * @param {HTMLCanvasElement | OffscreenCanvas} canvas
   */
  static async load(url, canvas) {
    const options = { antialias: false, depth: false, preserveDrawingBuffer: true };
    const gl = /** @type {WebGL2RenderingContext | null} */ (canvas.getContext("webgl2", options));
    if (!gl) {
      throw new Error(
        "pisr needs WebGL2, which this browser lacks or has switched off, or the canvas already " +
          "has another kind of context; turn on hardware acceleration, or use a new canvas",
      );
    }
    const response = await fetch(url);
    if (!response.ok) throw new Error(`${url} could not be fetched (HTTP ${response.status})`);
    const model = await response.json().catch(() => null);
    if (model?.web_format !== WEB_FORMAT) {
      throw new Error(
        `${url} is not a model for this pisr.js; write both with pisr-export --format web`,
      );
    }
    return new Upscaler(gl, model);
  }

  /** @private @param {WebGL2RenderingContext} gl @param {Model} model */
  constructor(gl, model) {
    this.#gl = gl;
    this.#model = model;
    /** @readonly */
    this.info = model.info;
    this.#compile();
    const options = { signal: this.#listening.signal };
    const lost = (/** @type {Event} */ event) => {
      event.preventDefault(); // asks for the context back
      this.#free();
    };
    const restored = () => {
      if (this.#last && sizeOf(this.#last)[0]) this.draw(this.#last);
    };
    gl.canvas.addEventListener("webglcontextlost", lost, options);
    gl.canvas.addEventListener("webglcontextrestored", restored, options);
  }

  /** For later draws: 0 is plain interpolation, 1 the model, and up to 2 sharper. */
  get strength() {
    return this.#strength;
  }

  set strength(value) {
    if (!(value >= 0 && value <= 2))
      throw new RangeError(`the strength is ${value}; give one from 0 to 2`);
    this.#strength = Number(value);
  }

  /**
   * Fill the canvas with the source, enlarged to the canvas's width and height.
   * @param {TexImageSource} source An image, video, canvas, ImageBitmap, ImageData or VideoFrame.
   * @returns {boolean} False while the context is lost, or a video has no frame yet.
   */
  draw(source) {
    const gl = this.#gl;
    if (this.#listening.signal.aborted)
      throw new Error("this Upscaler was disposed of; load another");
    if (typeof source !== "object" || !source)
      throw new TypeError(`${source} cannot be drawn; give an image, a video or a canvas`);
    if ("readyState" in source && source.readyState < source.HAVE_CURRENT_DATA) return false;
    const from = sizeOf(source);
    if (!(from[0] && from[1]) || ("complete" in source && !source.complete)) {
      throw new Error(
        "the source has no pixels; wait for it to load, as with `await image.decode()`",
      );
    }
    this.#last = source;
    if (gl.isContextLost()) return false;
    if (!this.#programs.size) this.#compile();
    /** @type {Size} */
    const to = [gl.canvas.width, gl.canvas.height];
    const isNew = this.#sizes !== `${from},${to}`;
    if (isNew) this.#freeTextures();
    const grows =
      (to[0] > from[0] || to[1] > from[1]) && 2 * to[0] >= from[0] && 2 * to[1] >= from[1];
    const runsNetwork = grows && this.#strength > 0;
    this.#checkSizes(from, to, runsNetwork ? this.info.scale : 1);

    this.#upload(source);
    this.#shade(FILL, "image", from, {});
    if (runsNetwork) this.#enlarge(from, to);
    else this.#resample("image", from, null, to, 1, grows);

    // Asking for errors waits for the GPU, so it is done only after allocating.
    if (isNew && gl.getError() === gl.OUT_OF_MEMORY) {
      this.#freeTextures();
      throw new RangeError(
        `the source, ${from.join("x")}, is too large for this GPU's memory; crop or shrink it`,
      );
    }
    this.#sizes = `${from},${to}`;
    return true;
  }

  /** Free all that it holds on the GPU. The canvas keeps its pixels, and can take another Upscaler. */
  dispose() {
    this.#listening.abort();
    this.#last = undefined;
    this.#free();
  }

  #free() {
    this.#freeTextures();
    this.#gl.useProgram(null);
    for (const { program } of this.#programs.values()) this.#gl.deleteProgram(program);
    this.#programs.clear();
  }

  #freeTextures() {
    for (const framebuffer of this.#framebuffers.values()) this.#gl.deleteFramebuffer(framebuffer);
    for (const texture of this.#textures.values()) this.#gl.deleteTexture(texture);
    this.#framebuffers.clear();
    this.#textures.clear();
    this.#sizes = "";
  }

  #compile() {
    const gl = this.#gl;
    // All are started before any is asked about, so that the driver can compile them together.
    for (const code of new Set([
      FILL,
      RESAMPLE,
      INTERLEAVE,
      ...this.#model.passes.map((pass) => pass.shader),
    ])) {
      const program = gl.createProgram();
      for (const [type, text] of /** @type {const} */ ([
        [gl.VERTEX_SHADER, VERTEX],
        [gl.FRAGMENT_SHADER, code],
      ])) {
        const shader = gl.createShader(type);
        if (!shader || gl.isContextLost()) return this.#free();
        gl.shaderSource(shader, text);
        gl.compileShader(shader);
        gl.attachShader(program, shader);
        gl.deleteShader(shader); // it lasts as long as its program
      }
      gl.linkProgram(program);
      this.#programs.set(code, { program, uniforms: [] });
    }
    for (const { program, uniforms } of this.#programs.values()) {
      if (!gl.getProgramParameter(program, gl.LINK_STATUS) && !gl.isContextLost()) {
        const log = gl.getProgramInfoLog(program);
        this.#free();
        throw new Error(`this GPU could not compile the model (${log?.trim()}); try a smaller one`);
      }
      for (let index = 0; index < gl.getProgramParameter(program, gl.ACTIVE_UNIFORMS); index++) {
        const found = gl.getActiveUniform(program, index);
        if (found)
          uniforms.push([found.name, found.type, gl.getUniformLocation(program, found.name)]);
      }
    }
  }

  /** @param {Size} from @param {Size} to @param {number} scale */
  #checkSizes(from, to, scale) {
    const gl = this.#gl;
    const limit = Math.floor(gl.getParameter(gl.MAX_TEXTURE_SIZE) / scale);
    if (gl.isContextLost()) return;
    if (Math.max(...from) > limit) {
      throw new RangeError(
        `the source, ${from.join("x")}, is too large for this GPU, which takes ${limit} pixels a side; crop or shrink it`,
      );
    }
    if (!to[0] || !to[1])
      throw new RangeError(`the canvas is ${to.join("x")}; set its width and height`);
    if (gl.drawingBufferWidth < to[0] || gl.drawingBufferHeight < to[1]) {
      throw new RangeError(
        `the canvas, ${to.join("x")}, is too large for this GPU; make it smaller`,
      );
    }
  }

  /** @param {TexImageSource} source */
  #upload(source) {
    const gl = this.#gl;
    gl.bindTexture(
      gl.TEXTURE_2D,
      this.#textures.get("source") ?? this.#newTexture("source", gl.TEXTURE_2D),
    );
    try {
      gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, source);
    } catch (cause) {
      this.#last = undefined;
      if (!(cause instanceof DOMException && cause.name === "SecurityError")) throw cause;
      throw new Error(
        'the source is from another origin; serve it with CORS headers, and set its crossOrigin to "anonymous"',
        { cause },
      );
    }
  }

  /** @param {string} name @param {GLenum} target */
  #newTexture(name, target) {
    const gl = this.#gl;
    const texture = gl.createTexture();
    this.#textures.set(name, texture);
    gl.bindTexture(target, texture);
    gl.texParameteri(target, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
    gl.texParameteri(target, gl.TEXTURE_WRAP_S, gl.CLAMP_TO_EDGE);
    gl.texParameteri(target, gl.TEXTURE_WRAP_T, gl.CLAMP_TO_EDGE);
    return texture;
  }

  /**
   * Draw into a texture from now on, which is made at its first use.
   * @param {string} name
   * @param {Size} size
   * @param {number[]} [layers] Those to draw into, if it is one of the model's texture arrays.
   */
  #target(name, size, layers) {
    const gl = this.#gl;
    const key = `${name} ${layers}`;
    const known = this.#framebuffers.get(key);
    const framebuffer = known ?? gl.createFramebuffer();
    gl.bindFramebuffer(gl.FRAMEBUFFER, framebuffer);
    if (known) return;
    this.#framebuffers.set(key, framebuffer);
    if (!layers) {
      const texture = this.#newTexture(name, gl.TEXTURE_2D);
      gl.texStorage2D(gl.TEXTURE_2D, 1, gl.RGBA8, ...size);
      gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.TEXTURE_2D, texture, 0);
      return;
    }
    let array = this.#textures.get(name);
    if (!array) {
      array = this.#newTexture(name, gl.TEXTURE_2D_ARRAY);
      gl.texStorage3D(gl.TEXTURE_2D_ARRAY, 1, gl.RGBA8, ...size, this.#model.textures[name].layers);
    }
    for (const [index, layer] of layers.entries()) {
      gl.framebufferTextureLayer(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0 + index, array, 0, layer);
    }
    gl.drawBuffers(layers.map((_, index) => gl.COLOR_ATTACHMENT0 + index));
  }

  /**
   * Run a shader over an area of the target. A sampler reads the texture that `values` names for
   * it, or else the one of its own name.
   * @param {string} code
   * @param {Area} area
   * @param {Record<string, string | number | boolean | number[]>} values
   */
  #run(code, area, values) {
    const gl = this.#gl;
    const { program = null, uniforms = [] } = this.#programs.get(code) ?? {};
    gl.useProgram(program);
    for (const [unit, [name, type, location]] of uniforms.entries()) {
      const value = values[name];
      if (type === gl.SAMPLER_2D || type === gl.SAMPLER_2D_ARRAY) {
        const texture = this.#textures.get(String(value ?? name)) ?? null;
        gl.activeTexture(gl.TEXTURE0 + unit);
        gl.bindTexture(type === gl.SAMPLER_2D ? gl.TEXTURE_2D : gl.TEXTURE_2D_ARRAY, texture);
        gl.uniform1i(location, unit);
      } else if (Array.isArray(value)) gl.uniform2iv(location, value);
      else if (type === gl.FLOAT) gl.uniform1f(location, Number(value));
      else gl.uniform1i(location, Number(value ?? 0));
    }
    gl.viewport(...area);
    gl.drawArrays(gl.TRIANGLES, 0, 3);
  }

  /**
   * Run one of this module's shaders into a texture, or with null into the canvas.
   * @param {string} code
   * @param {string | null} target
   * @param {Size} size
   * @param {Record<string, string | number | boolean | number[]>} values
   * @param {Area} area
   */
  #shade(code, target, size, values, [x, y, width, height] = [0, 0, ...size]) {
    if (target) this.#target(target, size);
    else this.#gl.bindFramebuffer(this.#gl.FRAMEBUFFER, null);
    const row = target ? y : size[1] - y - height;
    this.#run(code, [x, row, width, height], { ...values, size, toCanvas: !target });
  }

  /**
   * Down the columns and then along the rows.
   * @param {string} name @param {Size} from @param {string | null} target @param {Size} to
   * @param {number} width Of the kernel when shrinking, as a share of the usual one.
   * @param {boolean} sourceAlpha Take alpha from the source, since the network gives none.
   */
  #resample(name, from, target, to, width, sourceAlpha) {
    const [across, down] = from.map((length, axis) => Math.max(1, (width * length) / to[axis]));
    const columns = `${name} to ${target}`;
    this.#shade(RESAMPLE, columns, [from[0], to[1]], { from: name, axis: [0, 1], unit: down });
    this.#shade(RESAMPLE, target, to, { from: columns, axis: [1, 0], unit: across, sourceAlpha });
  }

  /** Run the network, a tile at a time, and bring its output to the canvas. @param {Size} from @param {Size} to */
  #enlarge(from, to) {
    const {
      info: { scale, alignment },
      textures,
      passes,
    } = this.#model;
    const strength = this.#strength;
    /** @type {Size} */
    const size = [from[0] * scale, from[1] * scale];
    const target = `${size}` === `${to}` ? null : "enlarged";
    if (strength !== 1) this.#resample("image", from, "base", size, 1, false);
    const [width, height] = from.map(
      (side) => Math.ceil(side / Math.ceil(side / TILE) / alignment) * alignment,
    );
    for (let y = 0; y < from[1]; y += height) {
      for (let x = 0; x < from[0]; x += width) {
        const origin = [x, y];
        for (const pass of passes) {
          const { resolution, extra } = textures[pass.writes];
          const [across, down] = [width * resolution, height * resolution];
          this.#target(pass.writes, [across + extra, down + extra], pass.layers);
          this.#run(pass.shader, [0, 0, across + pass.extra, down + pass.extra], { origin });
        }
        const values = {
          phases: passes[passes.length - 1].writes,
          origin,
          scale,
          strength,
          sourceAlpha: !target,
        };
        this.#shade(INTERLEAVE, target, size, values, [
          x * scale,
          y * scale,
          width * scale,
          height * scale,
        ]);
      }
    }
    if (target) this.#resample(target, size, null, to, 2 / 3, true);
  }
}
