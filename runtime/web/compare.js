/** <pisr-compare>: two pictures either side of a divider, which zoom and pan together. */

/** @param {number} value @param {number} low @param {number} high */
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** It fires "change" when its zoom or its limit may have changed. */
export class Compare extends HTMLElement {
  /** The picture's own width and height. */
  #size = [1, 1];
  /** The point of the picture that is in the middle of the view, from 0 to 1. */
  #centre = [0.5, 0.5];
  /** From 0 to 1, across the part of the picture that is in view. */
  #split = 0.5;
  #zoom = 1;
  /** @type {Map<number, number[]>} Where each finger or button that is down was last. */
  #pointers = new Map();
  #movesDivider = false;
  #divider = /** @type {HTMLElement} */ (this.querySelector("[role=slider]"));

  connectedCallback() {
    new ResizeObserver(() => this.#layOut()).observe(this);
    this.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      this.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, this.#point(event));
      const onDivider = this.#divider.contains(/** @type {Node} */ (event.target));
      this.#movesDivider = this.#pointers.size === 1 && (onDivider || this.#zoom === 1);
    });
    this.addEventListener("pointermove", (event) => this.#drag(event));
    this.addEventListener("lostpointercapture", (event) => {
      if (event.target === this) this.#pointers.delete(event.pointerId);
    });
    this.addEventListener("dblclick", (event) =>
      this.zoomTo(this.#zoom > 1 ? 1 : this.maxZoom / 2.5, this.#point(event)),
    );
    const wheel = (/** @type {WheelEvent} */ event) => {
      event.preventDefault();
      const steps = event.deltaY / (event.deltaMode ? 12 : event.ctrlKey ? 100 : 400);
      this.zoomTo(this.#zoom * 2 ** -clamp(steps, -0.5, 0.5), this.#point(event));
    };
    this.addEventListener("wheel", wheel, { passive: false });
    this.addEventListener("keydown", (event) => this.#press(event));
  }

  /** 1 fits the picture in the view. */
  get zoom() {
    return this.#zoom;
  }

  /** Far enough to see single pixels of any picture. */
  get maxZoom() {
    return Math.max(8, 8 / this.fit);
  }

  /** CSS pixels to each of the picture's, when it just fits. */
  get fit() {
    return Math.min(...this.#view.map((side, axis) => side / this.#size[axis]));
  }

  /** Show the whole of a new picture. @param {number} width @param {number} height */
  show(width, height) {
    this.#size = [width, height];
    this.#split = 0.5;
    this.classList.add("ready");
    this.zoomTo(1);
  }

  /** @param {number} zoom @param {number[]} anchor What stays still, in pixels from the middle. */
  zoomTo(zoom, anchor = [0, 0]) {
    this.#pan(anchor.map((offset) => -offset));
    this.#zoom = clamp(zoom, 1, this.maxZoom);
    this.#pan(anchor);
    this.#layOut();
  }

  get #view() {
    return [this.clientWidth || 1, this.clientHeight || 1];
  }

  get #shown() {
    return this.#size.map((side) => side * this.fit * this.#zoom);
  }

  get #visibleWidth() {
    return Math.min(this.#view[0], this.#shown[0]);
  }

  /** @param {MouseEvent} event */
  #point(event) {
    const box = this.getBoundingClientRect();
    return [event.clientX - box.x - box.width / 2, event.clientY - box.y - box.height / 2];
  }

  /** @param {number[]} pixels */
  #pan(pixels) {
    this.#centre = this.#shown.map((side, axis) => this.#centre[axis] - pixels[axis] / side);
  }

  /** @param {PointerEvent} event */
  #drag(event) {
    const from = this.#pointers.get(event.pointerId);
    if (!from) return;
    const to = this.#point(event);
    this.#pointers.set(event.pointerId, to);
    const other = [...this.#pointers.values()].find((point) => point !== to);
    if (this.#movesDivider) this.#split = 0.5 + to[0] / this.#visibleWidth;
    else this.#pan(to.map((place, axis) => (place - from[axis]) / this.#pointers.size));
    if (!other) return this.#layOut();
    const [before, after] = [from, to].map(([x, y]) => Math.hypot(x - other[0], y - other[1]) || 1);
    this.zoomTo(
      (this.#zoom * after) / before,
      to.map((place, axis) => (place + other[axis]) / 2),
    );
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const arrow = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[
      event.key
    ];
    const factor = { "+": 1.5, "=": 1.5, "-": 1 / 1.5, 0: 0 }[event.key];
    const end = { Home: 0, End: 1 }[event.key];
    if (factor !== undefined) this.zoomTo(this.#zoom * factor);
    else if (end !== undefined) this.#split = end;
    else if (!arrow) return;
    else if (event.target === this.#divider || this.#zoom === 1)
      this.#split += 0.05 * (arrow[0] - arrow[1]);
    else this.#pan(arrow.map((step) => -60 * step));
    event.preventDefault();
    this.#layOut();
  }

  #layOut() {
    const [view, shown] = [this.#view, this.#shown];
    this.#split = clamp(this.#split, 0, 1);
    this.#centre = this.#centre.map((place, axis) => {
      const margin = Math.min(0.5, view[axis] / shown[axis] / 2);
      return clamp(place, margin, 1 - margin);
    });
    const [left, top] = view.map((side, axis) => side / 2 - this.#centre[axis] * shown[axis]);
    const split = view[0] / 2 + (this.#split - 0.5) * this.#visibleWidth;
    for (const [name, pixels] of Object.entries({
      left,
      top,
      width: shown[0],
      height: shown[1],
      split,
    })) {
      this.style.setProperty(`--${name}`, `${pixels}px`);
    }
    this.#divider.setAttribute("aria-valuenow", `${Math.round(100 * this.#split)}`);
    this.classList.toggle("zoomed", this.#zoom > 1);
    this.dispatchEvent(new Event("change"));
  }
}

customElements.define("pisr-compare", Compare);
