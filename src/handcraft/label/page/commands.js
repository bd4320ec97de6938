// What the keys and buttons do.

import { moved, SMALLEST } from "./geometry.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEYS = {
  a: "acceptAll", b: "newBox", c: "newClass", e: "turnRight", f: "fit", h: "hide", j: "selectNext", k: "selectPrevious",
  n: "next", p: "previous", q: "turnLeft", r: "renameClass", t: "toggleTurned", u: "reopen", x: "rejectAll", y: "accept",
  z: "undo", "+": "zoomIn", "=": "zoomIn", "-": "zoomOut", enter: "finish", delete: "remove", backspace: "remove",
  escape: "deselect", pagedown: "next", pageup: "previous",
};
const REPEATING = new Set(["turnLeft", "turnRight", "zoomIn", "zoomOut", "selectNext", "selectPrevious", "next", "undo"]);
const ANYTIME = new Set(["next", "previous", "undo", "newClass", "renameClass"]);
const WHILE_DRAGGING = new Set(["deselect", "zoomIn", "zoomOut"]);
const PAN = 80;

export function listenForCommands(session, view, pointer) {
  const name = document.querySelector("#name");
  let warnedAt = null, renaming;

  const onSelection = (act) => (event) => session.selection && act(session.selection, event);
  const turn = (sign) => onSelection((box, event) => {
    session.reshape(box, box.rectangle.with(4, box.rectangle[4] + sign * (event.shiftKey ? 15 : 1)));
  });

  function setTurned(turned) {
    session.turned = turned;
    session.tell();
  }

  function selectBy(step) {
    const boxes = [...session.proposals, ...session.kept], place = boxes.findIndex(({ id }) => id === session.selected);
    session.select(boxes.at(place < 0 ? Math.min(step, 0) : (place + step) % boxes.length));
    if (session.selection) view.reveal(session.selection.rectangle);
  }

  /** After a proposal, the next one is selected, so that they can be gone through key by key. */
  function decide(box, act) {
    const place = session.proposals.indexOf(box);
    act();
    session.select(place < 0 ? null : session.proposals[place] ?? session.proposals[0]);
    if (session.selection) view.reveal(session.selection.rectangle);
  }

  function askName(old) {
    renaming = old;
    name.value = old ?? "";
    name.focus();
    name.select();
  }

  function useClass(label) {
    session.label = label;
    if (session.selection && !session.busy) session.put([session.selection], { label });
    session.tell();
  }

  /** An object without a box is learned as background, so leaving proposals behind takes a second press. */
  function finish() {
    const left = session.proposals.length, moment = `${session.photo} ${session.outbox.added} ${left}`;
    if (!left || warnedAt === moment) return session.finish();
    warnedAt = moment;
    const count = left === 1 ? "1 proposal is" : `${left} proposals are`;
    session.tell("message", `${count} undecided. A accepts all; Enter again finishes without them.`);
  }

  function arrow([x, y], event) {
    const box = session.selection, step = Math.max(Math.round(1 / view.scale), 1);
    if (!box) return view.pan([-x * PAN, -y * PAN]);
    const [, , width, height] = box.rectangle;
    const grown = box.rectangle.with(2, Math.max(width + x * step, SMALLEST)).with(3, Math.max(height - y * step, SMALLEST));
    session.reshape(box, event.shiftKey ? grown : moved(box.rectangle, [x * step, y * step], session.size));
  }

  const commands = {
    accept: onSelection((box) => session.isProposal(box) && decide(box, () => session.put([box]))),
    acceptAll: () => (session.put(session.proposals), session.select(null)),
    rejectAll: () => session.reject(session.proposals),
    remove: onSelection((box) => decide(box, () => session.remove(box))),
    newBox: () => session.draw([...view.centre, ...(session.kept.at(-1)?.rectangle.slice(2) ?? [80 / view.scale, 80 / view.scale, 0])]),
    turnLeft: turn(1),
    turnRight: turn(-1),
    upright: () => setTurned(false),
    turned: () => setTurned(true),
    toggleTurned: () => setTurned(!session.turned),
    selectNext: () => selectBy(1),
    selectPrevious: () => selectBy(-1),
    deselect: () => (session.busy ? pointer.cancel() : session.select(null)),
    undo: (event) => (event.shiftKey ? session.redo() : session.undo()),
    finish,
    reopen: () => session.done && session.change({ done: false }),
    next: () => session.skip(),
    previous: () => session.back(),
    zoomIn: () => view.zoom(1.4),
    zoomOut: () => view.zoom(1 / 1.4),
    fit: () => view.fit(),
    hide: () => ((view.hidden = !view.hidden), session.tell()),
    newClass: () => askName(),
    renameClass: () => askName(session.selection?.label ?? session.currentLabel),
  };

  async function run(command, event) {
    if (session.stopped || !(session.size || ANYTIME.has(command))) return;
    if ((session.busy && !WHILE_DRAGGING.has(command)) || (event.repeat && !REPEATING.has(command))) return;
    try {
      await commands[command](event);
    } catch (error) {
      session.fail(error);
    }
  }

  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase(), chord = event.ctrlKey || event.metaKey;
    const ownKey = event.target === name || (event.target.matches("button") && ["enter", " "].includes(key));
    if (ownKey || event.altKey || (chord && key !== "z") || session.stopped) return;
    if (key === " ") pointer.spaceHeld = true;
    else if (key in KEYS) run(KEYS[key], event);
    else if (event.key in ARROWS) session.size && !session.busy && arrow(ARROWS[event.key], event);
    else if (/^[1-9]$/.test(key) && key <= session.classes.length) useClass(session.classes[key - 1]);
    else return;
    event.preventDefault();
  });
  addEventListener("keyup", (event) => event.key === " " && (pointer.spaceHeld = false));
  addEventListener("blur", () => (pointer.spaceHeld = false));

  addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (!button) return;
    if (event.detail) button.blur(); // or Enter would press it again
    if (button.dataset.do) run(button.dataset.do, event);
    else if (button.dataset.photo) session.open(Number(button.dataset.photo));
    else useClass(button.dataset.label);
  });

  name.addEventListener("blur", () => (renaming !== undefined && (name.value = ""), (renaming = undefined)));
  name.addEventListener("keydown", async (event) => {
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    const text = name.value.trim(), old = renaming, box = session.selection;
    name.value = "";
    name.blur();
    if (event.key === "Escape" || !text) return;
    try {
      // The first box is often drawn before any class has a name.
      const unnamed = session.classes.join() === "object" && !session.state.states.includes("d") ? "object" : undefined;
      await session.nameClass(text, old ?? unnamed);
      if (box && box.id === session.selected && session.selection.label !== session.label) useClass(session.label);
    } catch (error) {
      session.fail(error);
    }
  });
}
