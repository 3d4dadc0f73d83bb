/** The page: it opens sources, draws and times them, and saves the result. */

/** @typedef {HTMLImageElement | HTMLVideoElement} Source */

const FALLBACK_SIDE = 4096; // of a canvas that every phone can make

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const compare = /** @type {import("./compare.js").Compare} */ (element("compare"));
const [before, after] = /** @type {HTMLCanvasElement[]} */ (["before", "after"].map(element));
const [strength, zoom, seek, picker] = /** @type {HTMLInputElement[]} */ (
  ["strength", "zoom", "seek", "file"].map(element)
);
const sample = /** @type {HTMLImageElement} */ (element("sample-image"));

/** @type {import("./pisr.js").Upscaler} */
let upscaler;
/** @type {WebGL2RenderingContext} */
let gl;
/** @type {{source: Source, name: string, size?: string, cropped?: boolean}} */
let current = { source: sample, name: "sample" };
/** @type {number[]} The latest frames' milliseconds. */
let times = [];
let framesWanted = 0;
/** @type {Promise<void> | undefined} */
let drawing;
let requests = 0; // a slow source that a later one overtook is dropped
let facingMode = "environment";
let statusTimer = 0;

/** @param {string} text @param {"note" | "busy" | "error"} kind Only a note goes by itself. */
function say(text, kind = "note") {
  element("status").textContent = text;
  element("status").className = kind;
  clearTimeout(statusTimer);
  if (text && kind === "note") statusTimer = setTimeout(() => say(""), 7000);
}

/** @param {unknown} error */
function fail(error) {
  const text = error instanceof Error ? error.message : String(error);
  say(text.endsWith(".") ? text : `${text}.`, "error");
}

/** Wait for the GPU. Reading a pixel times it best, but would freeze the page for a slow frame. */
async function finished() {
  if (!(Math.min(...times) < 50)) {
    const fence = gl.fenceSync(gl.SYNC_GPU_COMMANDS_COMPLETE, 0);
    gl.flush();
    while (fence && gl.getSyncParameter(fence, gl.SYNC_STATUS) === gl.UNSIGNALED) {
      await new Promise((resolve) => setTimeout(resolve));
    }
    gl.deleteSync(fence);
  }
  gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4));
}

/** @param {Source} source */
function sizeOf(source) {
  return "videoWidth" in source
    ? [source.videoWidth, source.videoHeight]
    : [source.naturalWidth, source.naturalHeight];
}

/** Draw the "before" side, after fitting both canvases to the source if its size is new. */
function drawBefore() {
  const { source } = current;
  const { scale } = upscaler.info;
  const whole = sizeOf(source);
  // A phone that runs out of memory closes the page, with no error to catch.
  const isPhone = matchMedia("(pointer: coarse)").matches;
  current.cropped ||= isPhone && whole[0] * whole[1] * scale ** 2 > FALLBACK_SIDE ** 2;
  const [width, height] = whole.map((side) =>
    current.cropped ? Math.min(side, Math.floor(FALLBACK_SIDE / scale)) : side,
  );
  const size = `${width}×${height}`;
  const isNew = current.size !== size;
  if (isNew) {
    current.size = size;
    Object.assign(before, { width, height });
    Object.assign(after, { width: width * scale, height: height * scale });
    element("sizes").textContent = `${size} → ${after.width}×${after.height}`;
    element("ms").textContent = "–";
    times = [];
    compare.show(width, height);
  }
  const context = before.getContext("2d");
  context?.clearRect(0, 0, width, height);
  context?.drawImage(source, (width - whole[0]) >> 1, (height - whole[1]) >> 1, whole[0], whole[1]);
  return isNew;
}

async function drawFrame() {
  const shown = current;
  const isNew = drawBefore();
  const start = performance.now();
  try {
    if (!upscaler.draw(shown.cropped ? before : shown.source)) return;
  } catch (error) {
    if (!(error instanceof RangeError) || shown.cropped) throw error;
    shown.cropped = true;
    return drawFrame();
  }
  await finished();
  if (shown !== current) return;
  times = [...times.slice(-8), performance.now() - start];
  const median = [...times].sort((a, b) => a - b)[(times.length - 1) >> 1];
  element("ms").textContent = median.toFixed(median < 100 ? 1 : 0);
  if (!isNew) return;
  // The first frame also allocates, so a still is drawn again to time it, for up to a second.
  framesWanted = Math.max(framesWanted, Math.min(8, Math.floor(1000 / median)));
  if (shown.cropped) say(`${shown.name} is too large for this device, so this is its middle.`);
  else say(compare.fit < 1 ? "Zoom in to see the difference." : "");
}

/** Draw as soon as the GPU is free. Requests that come in the meantime become one. */
function redraw() {
  framesWanted = Math.max(framesWanted, 1);
  drawing ??= (async () => {
    do {
      framesWanted--;
      await drawFrame().catch(fail);
      if (framesWanted > 0) await new Promise(requestAnimationFrame);
    } while (framesWanted > 0);
    drawing = undefined;
  })();
}

/** @param {Source} source */
function release(source) {
  if (source === sample) return;
  URL.revokeObjectURL(source.src);
  if (!(source instanceof HTMLVideoElement)) return;
  if (source.srcObject instanceof MediaStream)
    for (const track of source.srcObject.getTracks()) track.stop();
  source.onplay = source.onpause = source.onerror = source.srcObject = null;
  source.removeAttribute("src");
  source.load();
}

/** @param {HTMLVideoElement} video */
function follow(video) {
  const next = () => {
    if (current.source !== video) return;
    if (video.videoWidth) redraw();
    if (!seek.matches(":active"))
      seek.valueAsNumber = (1000 * video.currentTime) / video.duration || 0;
    video.requestVideoFrameCallback(next);
  };
  const label = () => element("play").setAttribute("aria-label", video.paused ? "Play" : "Pause");
  video.onplay = video.onpause = label;
  video.onerror = () => fail(`${current.name} is damaged, and cannot be played further`);
  label();
  video.requestVideoFrameCallback(next);
}

/** If it cannot be opened, what was shown stays. @param {string} name @param {() => Promise<Source>} load */
async function open(name, load) {
  const request = ++requests;
  say(`Opening ${name}…`, "busy");
  try {
    const source = await load();
    if (request !== requests) return release(source);
    release(current.source);
    current = { source, name };
    const isVideo = source instanceof HTMLVideoElement;
    const isCamera = isVideo && source.srcObject !== null;
    element("transport").hidden = !isVideo;
    element("flip").hidden = !isCamera;
    seek.hidden = isCamera;
    element("camera").setAttribute("aria-pressed", `${isCamera}`);
    if (isVideo) follow(source);
    redraw();
  } catch (error) {
    if (request === requests) fail(error);
  }
}

/** @param {{src: string} | {srcObject: MediaStream}} from @returns {Promise<HTMLVideoElement>} */
function loadVideo(from) {
  const video = Object.assign(document.createElement("video"), {
    muted: true,
    loop: true,
    playsInline: true,
    ...from,
  });
  return new Promise((resolve, reject) => {
    const refuse = () => {
      release(video);
      reject(new Error("It has no picture that this browser can decode"));
    };
    video.onloadeddata = () => (video.videoWidth ? resolve(video) : refuse());
    video.onerror = refuse;
    video.play().catch(() => {}); // if autoplay is refused, the button offers "Play"
  });
}

/** @param {File | undefined} file */
function openFile(file) {
  if (!file || !upscaler) return;
  open(file.name, async () => {
    const src = URL.createObjectURL(file);
    // Names and types mislead, so the browser's decoders decide.
    const image = new Image();
    const loaded = new Promise((onload, onerror) => Object.assign(image, { onload, onerror, src }));
    return loaded
      .then(
        () => image,
        () => loadVideo({ src }),
      )
      .catch(() => {
        URL.revokeObjectURL(src);
        throw new Error(
          `${file.name} is not an image or a video that this browser can open; try JPEG, PNG, WebP, MP4 or WebM`,
        );
      });
  });
}

const openSample = () => open("sample", () => sample.decode().then(() => sample));
const cameraIsOn = () => element("camera").getAttribute("aria-pressed") === "true";

function openCamera() {
  open("camera", async () => {
    if (!navigator.mediaDevices)
      throw new Error("The camera needs a page from HTTPS or localhost; use Open to take a photo");
    const video = { facingMode, width: 640, height: 480 };
    const srcObject = await navigator.mediaDevices.getUserMedia({ video }).catch((error) => {
      const denied = error.name === "NotAllowedError";
      throw new Error(
        denied
          ? "The camera is blocked; allow it in this site's settings"
          : "No camera is free; use Open to choose a file",
      );
    });
    return loadVideo({ srcObject });
  });
}

async function save() {
  await drawing;
  const download = `${current.name.replace(/\.[^.]*$/, "")}-x${upscaler.info.scale}.png`;
  after.toBlob((blob) => {
    if (!blob) return fail("The browser could not make a PNG this large; open a smaller image");
    const href = URL.createObjectURL(blob);
    Object.assign(document.createElement("a"), { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    say(`Saved ${download}`);
  });
}

function connectControls() {
  element("open").onclick = () => picker.click();
  picker.onchange = () => {
    openFile(picker.files?.[0]);
    picker.value = "";
  };
  element("sample").onclick = openSample;
  element("camera").onclick = () => (cameraIsOn() ? openSample() : openCamera());
  element("flip").onclick = async () => {
    facingMode = facingMode === "user" ? "environment" : "user";
    await openSample(); // phones run one camera at a time
    openCamera();
  };
  element("save").onclick = save;
  element("play").onclick = () => {
    const { source } = current;
    if (source instanceof HTMLVideoElement) source[source.paused ? "play" : "pause"]();
  };
  seek.oninput = () => {
    const { source } = current;
    if (source instanceof HTMLVideoElement && Number.isFinite(source.duration)) {
      source.currentTime = (source.duration * seek.valueAsNumber) / 1000;
    }
  };
  strength.oninput = () => {
    upscaler.strength = strength.valueAsNumber;
    element("strength-value").textContent = upscaler.strength.toFixed(2);
    times = times.slice(-1);
    redraw();
  };
  zoom.oninput = () => compare.zoomTo(2 ** zoom.valueAsNumber);
  compare.onchange = () => {
    zoom.max = `${Math.log2(compare.maxZoom)}`;
    zoom.valueAsNumber = Math.log2(compare.zoom);
    zoom.ariaValueText = element("zoom-value").textContent = `${compare.zoom.toFixed(1)}×`;
  };
  document.onpaste = (event) => openFile(event.clipboardData?.files[0]);
  document.ondragover =
    document.ondragleave =
    document.ondrop =
      (event) => {
        event.preventDefault();
        document.body.classList.toggle("dropping", event.type === "dragover");
        if (event.type === "drop") openFile(event.dataTransfer?.files[0]);
      };
  after.addEventListener("webglcontextlost", () =>
    say("The GPU was reset; waiting for it…", "busy"),
  );
  after.addEventListener("webglcontextrestored", () => {
    say("");
    redraw();
  });
  element("status").onclick = () => say("");
  element("controls").removeAttribute("disabled");
}

function nameGpu() {
  const extension = gl.getExtension("WEBGL_debug_renderer_info");
  const name = String(gl.getParameter(extension?.UNMASKED_RENDERER_WEBGL ?? gl.RENDERER));
  const isSoftware = /swiftshader|llvmpipe|software|basic render/i.test(name);
  element("gpu").textContent = isSoftware
    ? "Software renderer, no GPU"
    : name.replace(/^ANGLE \([^,]*, (ANGLE[^:]*: )?([^,]*),.*/, "$2");
  element("gpu").title = name;
}

try {
  if (location.protocol === "file:") {
    throw new Error(
      "Browsers load modules only from a web server. Run “python3 -m http.server” in this folder, and open the address that it prints",
    );
  }
  const { Upscaler } = await import("./pisr.js");
  upscaler = await Upscaler.load("model.json", after);
  gl = /** @type {WebGL2RenderingContext} */ (after.getContext("webgl2"));
  element("terms").hidden = !upscaler.info.research_only;
  nameGpu();
  upscaler.draw(new ImageData(8, 8)); // drivers finish compiling at the first draw, which is not timed
  await finished();
  connectControls();
  await openSample();
} catch (error) {
  fail(error);
}
