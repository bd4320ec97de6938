// What is being labelled: the open photo, its boxes and proposals, and the changes that can be undone.

import { within, SMALLEST } from "./geometry.js";
import { ask, Outbox, pause, Refusal } from "./server.js";

const PROPOSED = "p-"; // begins the id of a proposal
const POLL_MS = 300;
const SLOW_MS = 700;
const PROPOSE_AFTER_MS = 60;
const COLOURS = ["#00e676", "#ffd600", "#40c4ff", "#ff5cb0", "#ff9100", "#b388ff", "#18ffff", "#c6ff00", "#ff5252"];

export class Session extends EventTarget {
  photo = -1;
  size = null; // null while there is no photo to draw on
  done = false;
  boxes = new Map();
  selected = null; // an id
  label = null; // of new boxes
  busy = false; // a drag is under way, so nothing may change beneath it
  stopped = false;
  slow = false; // proposals were asked for a while ago
  #proposals = [];
  #undo = [];
  #redo = [];
  #trail = [];
  #loaded = -1; // the server's revision that `boxes` shows
  #proposedFor = "";
  #opening = 0;
  #proposing = false;

  async start() {
    this.outbox = new Outbox((state) => this.#hear(state), (error) => this.fail(error));
    await this.outbox.flush();
    [this.folder, this.state] = await Promise.all([ask("folder"), ask("state")]);
    this.turned = this.folder.turned;
    const named = Number.parseInt(location.hash.slice(1)) - 1;
    const unfinished = [this.state.states.indexOf("b"), this.state.states.indexOf("n"), 0].find((photo) => photo >= 0);
    await this.open(named in this.folder.photos ? named : unfinished);
    this.#poll();
  }

  tell(kind = "change", detail = null) {
    this.dispatchEvent(new CustomEvent(kind, { detail }));
  }

  fail(error) {
    if (error instanceof Refusal) {
      this.#loaded = -1; // show again what is really on disk
      this.tell("message", error.message);
    } else this.stopped = true;
    this.tell();
  }

  get classes() {
    return this.state.classes.map(({ name }) => name);
  }

  get currentLabel() {
    return this.classes.includes(this.label) ? this.label : this.classes[0] ?? "object"; // another tab may rename it
  }

  colourOf(label) {
    return COLOURS[Math.max(this.state.classes.findIndex(({ name }) => name === label), 0) % COLOURS.length];
  }

  get kept() {
    return [...this.boxes.values()].filter((box) => box.kind !== "rejected");
  }

  get proposals() {
    return this.done ? [] : this.#proposals.filter((box) => !this.boxes.has(box.id));
  }

  get selection() {
    return [...this.kept, ...this.proposals].find((box) => box.id === this.selected);
  }

  isProposal(box) {
    return !this.boxes.has(box.id);
  }

  select(box) {
    this.selected = box?.id ?? null;
    this.tell();
  }

  async open(photo, remember = true) {
    const turn = ++this.#opening;
    if (remember && this.photo >= 0 && photo !== this.photo) this.#trail.push(this.photo);
    Object.assign(this, { photo, size: null, selected: null, done: false, boxes: new Map() });
    this.#proposals = [];
    this.#proposedFor = "";
    history.replaceState(null, "", `${location.origin}/${location.search}#${photo + 1}`);
    this.tell("photo");
    await this.outbox.flush();
    const labels = await ask(`photos/${photo}`).catch((error) => this.fail(error));
    if (labels && turn === this.#opening) this.#show(labels);
    this.tell();
  }

  /** The photo that was open before, or else the one above. */
  back() {
    return this.open(this.#trail.pop() ?? Math.max(this.photo - 1, 0), false);
  }

  skip() {
    return this.open((this.photo + 1) % this.folder.photos.length);
  }

  async finish() {
    if (!this.done) this.change({ done: true });
    const photo = this.photo;
    await this.outbox.flush();
    const next = await ask(`photos/${photo}/next`);
    if (photo !== this.photo || this.#loaded < 0) return;
    if (next === null) this.tell("message", "All photos are done.");
    else await this.open(next);
  }

  /** Add or replace boxes. A proposal that is put is accepted. */
  put(boxes, fields = {}) {
    const put = boxes.map(({ score, ...box }) => ({ ...box, ...fields }));
    if (put.length) this.change({ put });
  }

  reshape(box, rectangle) {
    rectangle = within(rectangle, this.size);
    if (Math.min(rectangle[2], rectangle[3]) < SMALLEST) return this.tell();
    this.selected = box.id;
    this.put([box], { rectangle, outline: [] });
  }

  draw(rectangle) {
    const id = crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
    this.reshape({ id, label: this.currentLabel, kind: "object" }, rectangle);
  }

  /** Its place is remembered, or it would be proposed again at once. */
  reject(boxes) {
    this.put(boxes, { kind: "rejected" });
  }

  remove(box) {
    if (box.id.startsWith(PROPOSED)) this.reject([box]);
    else this.change({ remove: [box.id] });
  }

  change(change) {
    if (!this.size) return;
    this.#undo.push(this.#apply(change));
    this.#redo = [];
  }

  undo() {
    return this.#replay(this.#undo, this.#redo);
  }

  redo() {
    return this.#replay(this.#redo, this.#undo);
  }

  async nameClass(name, old) {
    await this.outbox.flush();
    const known = this.classes.includes(old);
    const state = await ask("classes", known ? { name, old } : { name });
    for (const { change } of known ? [...this.#undo, ...this.#redo] : []) {
      change.put = change.put.map((box) => (box.label === old ? { ...box, label: state.name } : box));
    }
    if (known) {
      for (const box of [...this.boxes.values(), ...this.#proposals]) if (box.label === old) box.label = state.name;
    }
    this.label = state.name;
    this.#hear(state);
  }

  async #replay(from, to) {
    const step = from.pop();
    if (!step) return;
    if (step.photo !== this.photo) await this.open(step.photo);
    if (step.photo === this.photo && this.size) to.push(this.#apply(step.change));
    else from.push(step);
  }

  /** Make a change, and give the one that takes it back. */
  #apply(change) {
    const { put = [], remove = [], done } = change;
    const ids = [...put.map((box) => box.id), ...remove];
    const back = { put: ids.flatMap((id) => this.boxes.get(id) ?? []), remove: ids.filter((id) => !this.boxes.has(id)) };
    if (done !== undefined) [back.done, this.done] = [this.done, done];
    for (const id of remove) this.boxes.delete(id);
    for (const box of put) this.boxes.set(box.id, box);
    this.outbox.add(this.photo, change);
    this.tell();
    return { photo: this.photo, change: back };
  }

  #show({ revision, size, done, boxes }) {
    Object.assign(this, { size, done, boxes: new Map(boxes.map((box) => [box.id, box])) });
    this.#loaded = revision;
    this.#propose();
  }

  #hear(state) {
    const before = JSON.stringify(this.state), wasStopped = this.stopped;
    if (!this.state || state.revision >= this.state.revision) this.state = state;
    this.stopped = false;
    if (!this.folder) return;
    if (wasStopped || before !== JSON.stringify(this.state)) this.tell();
    this.#propose();
  }

  get #settled() {
    return this.size && !this.busy && !this.outbox.waiting.length;
  }

  async #poll() {
    for (;;) {
      await pause(POLL_MS);
      try {
        this.#hear(await ask("state"));
        if (this.#settled && this.state.revision !== this.#loaded) await this.#reload();
      } catch (error) {
        this.fail(error);
      }
    }
  }

  /** Take in what other tabs have done, unless this one has done more meanwhile. */
  async #reload() {
    const turn = this.#opening, added = this.outbox.added;
    const labels = await ask(`photos/${this.photo}`);
    if (turn !== this.#opening || added !== this.outbox.added || !this.#settled) return;
    this.#show(labels);
    this.tell();
  }

  async #propose() {
    const wanted = () => `${this.#opening} ${this.state.revision} ${this.state.model.generation}`;
    const free = () => this.#settled && !(this.selection && this.isProposal(this.selection));
    if (this.#proposing) return;
    this.#proposing = true;
    await pause(this.#proposedFor && PROPOSE_AFTER_MS);
    while (this.#proposedFor !== wanted() && free() && !this.stopped) {
      const asked = wanted(), turn = this.#opening, added = this.outbox.added;
      const timer = setTimeout(() => ((this.slow = true), this.tell()), SLOW_MS);
      const proposals = await ask(`photos/${this.photo}/proposals`).catch((error) => this.fail(error));
      clearTimeout(timer);
      this.slow = false;
      if (turn !== this.#opening || added !== this.outbox.added || !free()) continue;
      this.#proposals = proposals ?? [];
      this.#proposedFor = asked;
      this.tell();
    }
    this.#proposing = false;
  }
}
