// Pan and zoom. The SVG's own coordinates are the photo's pixels.

const MOST_ZOOM = 16;

export class Viewport {
  size = [1, 1];
  centre = [0.5, 0.5];
  /** 1 fits the whole photo into the stage. */
  zoom = 1;

  constructor(svg, onChange) {
    Object.assign(this, { svg, onChange });
    new ResizeObserver(() => this.apply()).observe(svg);
    svg.addEventListener("wheel", (event) => {
      event.preventDefault();
      // Browsers report a pinch as Ctrl+wheel.
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
      this.zoomBy(Math.exp(-0.002 * Math.max(-250, Math.min(250, pixels))), this.placeOf(event));
    });
  }

  /** Screen pixels per pixel of the photo. */
  get scale() {
    const { width, height } = this.svg.getBoundingClientRect();
    return this.zoom * Math.min(width / this.size[0], height / this.size[1]) || 1;
  }

  placeOf({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.svg.getScreenCTM().inverse());
    return [x, y];
  }

  fit(size = this.size) {
    Object.assign(this, { size, zoom: 1 });
    this.apply();
  }

  /** Zoom, keeping the point `fixed` at the same position on the screen. */
  zoomBy(factor, fixed = this.centre) {
    const zoom = Math.max(1, this.zoom * Math.min(factor, Math.max(1, MOST_ZOOM / this.scale)));
    this.centre = this.centre.map((at, axis) => fixed[axis] + ((at - fixed[axis]) * this.zoom) / zoom);
    this.zoom = zoom;
    this.apply();
  }

  /** Pan by x and y in screen pixels. */
  panBy(...steps) {
    this.centre = this.centre.map((at, axis) => at + steps[axis] / this.scale);
    this.apply();
  }

  apply() {
    const { width, height } = this.svg.getBoundingClientRect();
    if (!width || !height) return;
    const spans = [width / this.scale, height / this.scale];
    this.centre = this.centre.map((at, axis) => {
      const margin = Math.min(spans[axis], this.size[axis]) / 2;
      return Math.max(margin, Math.min(this.size[axis] - margin, at));
    });
    this.svg.setAttribute("viewBox", [...this.centre.map((at, axis) => at - spans[axis] / 2), ...spans].join(" "));
    this.onChange();
  }
}
