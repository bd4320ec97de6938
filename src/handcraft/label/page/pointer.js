// The mouse, pen or finger on the canvas.

import { along, between, contains, direction, distance, moved, resized, within } from "./geometry.js";

const REACH = 7, CLICK = 4; // pixels on the screen

export class Pointer {
  spaceHeld = false;
  #gesture = null; // { move(point, event), end(point) }

  constructor(view, session) {
    Object.assign(this, { view, session });
    const listen = (kind, handle) => view.canvas.addEventListener(kind, (event) => session.size && handle(event));
    listen("pointerdown", (event) => this.#press(event));
    listen("pointermove", (event) => this.#move(event));
    listen("pointerup", (event) => this.#release(event));
    listen("pointercancel", () => this.cancel());
    listen("contextmenu", (event) => event.preventDefault());
    listen("wheel", (event) => {
      event.preventDefault();
      view.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), this.#onCanvas(event));
    });
    session.addEventListener("photo", () => this.cancel());
  }

  /** Whether a turned box has its length, and waits for its width. */
  get widening() {
    return Boolean(this.#gesture?.widening);
  }

  cancel() {
    this.#begin(null);
  }

  #begin(gesture) {
    this.#gesture = gesture;
    this.session.busy = Boolean(gesture);
    if (!gesture) this.view.draft = null;
    this.session.tell();
  }

  #onCanvas(event) {
    const { left, top } = this.view.canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  #point(event) {
    return this.view.toPhoto(this.#onCanvas(event));
  }

  #press(event) {
    document.activeElement.blur();
    this.view.canvas.setPointerCapture(event.pointerId);
    if (this.widening) return;
    this.#begin(event.button || this.spaceHeld ? this.#panning(event) : this.#editing(this.#point(event)));
  }

  #move(event) {
    const point = this.#point(event), held = !this.#gesture && this.#held(point);
    this.#gesture?.move(point, event);
    if (!this.#gesture) this.view.canvas.style.cursor = this.spaceHeld ? "grab" : held?.cursor ?? "";
  }

  #release(event) {
    const gesture = this.#gesture;
    this.cancel();
    gesture?.end(this.#point(event));
  }

  #panning(last) {
    const move = (_, event) => {
      this.view.pan([event.clientX - last.clientX, event.clientY - last.clientY]);
      last = event;
    };
    return { move, end() {} };
  }

  /** What a drag from `start` would do to the selected box, if it holds that. */
  #held(start) {
    const { view, session } = this, box = session.selection;
    if (!box) return null;
    const { rectangle } = box, inside = contains(rectangle, start);
    const reach = Math.min(REACH / view.scale, inside ? Math.min(rectangle[2], rectangle[3]) / 3 : Infinity);
    const [handle] = view.handles(rectangle).sort((a, b) => distance(a.point, start) - distance(b.point, start));
    if (distance(handle.point, start) > reach) {
      const shape = (point) => moved(rectangle, [point[0] - start[0], point[1] - start[1]], session.size);
      return inside ? { box, cursor: "move", shape } : null;
    }
    if (handle.side) return { box, cursor: "pointer", shape: (point) => resized(rectangle, handle.side, point) };
    return { box, cursor: "grab", shape: (point) => rectangle.with(4, Math.round(direction(rectangle, point) - 90)) };
  }

  /** A drag changes the selected box or draws a new one, even over others. A click selects. */
  #editing(start) {
    const { session } = this, held = this.#held(start);
    const drawn = (point) => (session.turned ? along(start, point, point) : between(start, point));
    let dragged = false;
    return {
      move: (point) => {
        dragged ||= distance(start, point) * this.view.scale > CLICK;
        if (dragged) this.#preview((held?.shape ?? drawn)(point), held?.box);
      },
      end: (point) => {
        if (!dragged) session.select(this.#boxAt(start));
        else if (held) session.reshape(held.box, held.shape(point));
        else if (session.turned) this.#widen(start, point);
        else session.draw(drawn(point));
      },
    };
  }

  #widen(start, end) {
    const move = (point) => this.#preview(along(start, end, point));
    this.#begin({ widening: true, move, end: (point) => this.session.draw(along(start, end, point)) });
    move(end);
  }

  #preview(rectangle, box = { label: this.session.currentLabel }) {
    this.view.draft = { ...box, rectangle: within(rectangle, this.session.size) };
    this.view.redraw();
  }

  /** The smallest, so that a box within another can be reached. */
  #boxAt(point) {
    const area = ({ rectangle }) => rectangle[2] * rectangle[3], boxes = [...this.session.kept, ...this.session.proposals];
    return boxes.filter((box) => contains(box.rectangle, point, 3 / this.view.scale)).sort((a, b) => area(a) - area(b))[0];
  }
}
