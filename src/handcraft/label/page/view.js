// The canvas: which part of the photo it shows, and drawing that with its boxes.

import { clamp, CORNERS, pointAt, SIDES, toPhoto } from "./geometry.js";

const MARGIN = 12, KNOB_DISTANCE = 22, MOST_ZOOM = 40, FEW_BOXES = 60;

export class View {
  scale = 1;
  origin = [0, 0]; // of the photo, on the canvas
  draft = null; // the box that is being drawn or dragged
  hidden = false;
  #fitted = true;
  #picture = null;
  #sharper = false;
  #frame = 0;

  constructor(canvas, session) {
    Object.assign(this, { canvas, session, pen: canvas.getContext("2d") });
    new ResizeObserver(() => this.redraw()).observe(canvas);
    session.addEventListener("change", () => this.redraw());
    session.addEventListener("photo", () => {
      [this.#picture, this.#sharper, this.draft] = [null, false, null];
      this.fit();
      this.#load("preview");
    });
  }

  get #room() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  get centre() {
    return this.toPhoto(this.#room.map((side) => side / 2));
  }

  toPhoto(point) {
    return point.map((value, i) => (value - this.origin[i]) / this.scale);
  }

  toCanvas(point) {
    return point.map((value, i) => value * this.scale + this.origin[i]);
  }

  fit() {
    this.#fitted = true;
    this.redraw();
  }

  pan(shift) {
    this.#fitted = false;
    this.origin = this.origin.map((value, i) => clamp(value + shift[i], 40 - this.session.size[i] * this.scale, this.#room[i] - 40));
    this.redraw();
  }

  zoom(factor, about = this.toCanvas(this.centre)) {
    const fixed = this.toPhoto(about);
    this.scale = clamp(this.scale * factor, this.#fittingScale / 2, Math.max(MOST_ZOOM, this.#fittingScale));
    this.pan(this.toCanvas(fixed).map((value, i) => about[i] - value));
  }

  reveal(rectangle) {
    const point = this.toCanvas(rectangle.slice(0, 2));
    if (point.some((value, i) => value < 0 || value > this.#room[i])) this.pan(point.map((value, i) => this.#room[i] / 2 - value));
  }

  /** Where a selected box can be held: `side` is as `pointAt` takes it, or null for the knob that turns it. */
  handles(rectangle) {
    const roomy = ([u, v]) => (u && v) || rectangle[u ? 3 : 2] * this.scale > 28;
    const knob = toPhoto(rectangle, [0, -rectangle[3] / 2 - KNOB_DISTANCE / this.scale]);
    const sides = [...CORNERS, ...SIDES].filter(roomy);
    return [...sides.map((side) => ({ side, point: pointAt(rectangle, side) })), { side: null, point: knob }];
  }

  redraw() {
    if (this.#fitted && this.session.size) {
      this.scale = this.#fittingScale;
      this.origin = this.#room.map((side, i) => (side - this.session.size[i] * this.scale) / 2);
    }
    this.#frame ||= requestAnimationFrame(() => this.#draw());
  }

  get #fittingScale() {
    return Math.min(...this.#room.map((side, i) => Math.max(side - 2 * MARGIN, 1) / this.session.size[i]));
  }

  async #load(kind) {
    const photo = this.session.photo;
    try {
      const answer = await fetch(`photos/${photo}/${kind}`);
      if (!answer.ok) return this.session.tell("message", await answer.text());
      const picture = await createImageBitmap(await answer.blob());
      if (photo !== this.session.photo) return picture.close();
      this.#picture = { preview: picture, ...this.#picture, [kind]: picture };
      this.redraw();
    } catch (error) {
      this.session.fail(error);
    }
  }

  #draw() {
    const { canvas, pen, session } = this, ratio = devicePixelRatio;
    const [width, height] = this.#room.map((side) => Math.round(side * ratio));
    this.#frame = 0;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    pen.setTransform(ratio, 0, 0, ratio, 0, 0);
    pen.clearRect(0, 0, ...this.#room);
    if (!session.size) return;
    if (this.#picture) this.#drawPhoto(ratio);
    if (this.hidden) return;
    const others = (boxes) => boxes.filter((box) => box.id !== this.draft?.id);
    const kept = others(session.kept), proposals = others(session.proposals), active = this.draft ?? session.selection;
    const line = kept.length + proposals.length > FEW_BOXES ? 1.25 : 2;
    this.#outline(kept.filter((box) => box.kind === "object"), line, []);
    this.#outline(kept.filter((box) => box.kind !== "object"), 1, [1, 3]);
    this.#outline(proposals, line, [5, 4]);
    if (active) this.#drawActive(active);
  }

  #drawPhoto(ratio) {
    const { preview, picture } = this.#picture, [width, height] = this.session.size;
    const coarse = preview.width < width && width * this.scale * ratio > preview.width;
    if (coarse && !this.#sharper) {
      this.#sharper = true;
      this.#load("picture");
    }
    this.pen.imageSmoothingEnabled = this.scale < 4;
    this.pen.drawImage((coarse && picture) || preview, ...this.origin, width * this.scale, height * this.scale);
  }

  /** Each on a dark rim, so that it shows on any ground. */
  #outline(boxes, width, dashes) {
    const { pen } = this, room = this.#room, colours = new Map();
    for (const { label, rectangle } of boxes) {
      const corners = CORNERS.map((corner) => this.toCanvas(pointAt(rectangle, corner)));
      if ([0, 1].some((i) => corners.every((c) => c[i] < 0) || corners.every((c) => c[i] > room[i]))) continue;
      if (!colours.has(label)) colours.set(label, this.session.colourOf(label));
      pen.beginPath();
      for (const corner of corners) pen.lineTo(...corner);
      pen.closePath();
      Object.assign(pen, { strokeStyle: "#000a", lineWidth: width + 1.5 }).stroke();
      pen.setLineDash(dashes);
      Object.assign(pen, { strokeStyle: colours.get(label), lineWidth: width }).stroke();
      pen.setLineDash([]);
    }
  }

  #drawActive(box) {
    const { pen, session } = this, proposed = !this.draft && session.isProposal(box);
    this.#outline([box], 2.5, proposed ? [5, 4] : []);
    if (this.draft) return;
    const handles = this.handles(box.rectangle).map(({ side, point }) => ({ side, point: this.toCanvas(point) }));
    Object.assign(pen, { fillStyle: "white", strokeStyle: "white", lineWidth: 1 }).beginPath();
    for (const point of [this.toCanvas(pointAt(box.rectangle, [0, -1])), handles.at(-1).point]) pen.lineTo(...point);
    pen.stroke();
    pen.strokeStyle = "#1c2430";
    for (const { side, point: [x, y] } of handles) {
      pen.beginPath();
      if (side) pen.rect(x - 3.5, y - 3.5, 7, 7);
      else pen.arc(x, y, 5, 0, 2 * Math.PI);
      pen.fill();
      pen.stroke();
    }
    const remark = proposed ? `? ${box.score?.toFixed(2) ?? ""}` : box.kind === "object" ? "" : ` (${box.kind})`;
    const text = `${box.label}${remark}`.trim(), bottom = Math.max(...handles.map(({ point }) => point[1])) + 9;
    Object.assign(pen, { font: "600 12px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
    const room = Math.min(pen.measureText(text).width, 300), [x] = this.toCanvas(box.rectangle.slice(0, 2));
    pen.fillStyle = session.colourOf(box.label);
    pen.fillRect(x - room / 2 - 5, bottom, room + 10, 18);
    pen.fillStyle = "#1c2430";
    pen.fillText(text, x, bottom + 9.5, room);
  }
}
