// All that surrounds the canvas. Names go in as text only.

const ROW = 26; // pixels, as in the style sheet
const MESSAGE_MS = 7000;
const STATES = { n: "not begun", b: "begun", d: "done" };

const find = (selector) => document.querySelector(selector);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function element(tag, fields, ...children) {
  const made = Object.assign(document.createElement(tag), fields);
  made.append(...children);
  return made;
}

function write(selector, text) {
  if (find(selector).textContent !== text) find(selector).textContent = text;
}

export function showPanels(session, view, pointer) {
  const shown = new Map(), list = find("#photos");
  let messageTimer;

  /** Only when they differ, or a button could vanish between a press and its release. */
  function fill(selector, facts, make) {
    const key = JSON.stringify(facts);
    if (shown.get(selector) !== key) find(selector).replaceChildren(...make());
    shown.set(selector, key);
  }

  /** Only the rows in sight exist, however many photos there are. */
  function showPhotos() {
    const first = Math.floor(list.scrollTop / ROW);
    const states = session.state.states.slice(first, first + Math.ceil(list.clientHeight / ROW) + 1);
    fill("#rows", [first, states, session.photo], () => [...states].map((state, index) => {
      const photo = first + index, name = session.folder.photos[photo];
      const fields = { className: state, title: `${name}: ${STATES[state]}`, ariaCurrent: photo === session.photo, tabIndex: -1 };
      const row = element("button", fields, element("i", {}), element("span", {}, name));
      row.dataset.photo = photo;
      row.style.top = `${photo * ROW}px`;
      return row;
    }));
  }

  function revealPhoto() {
    const top = session.photo * ROW;
    if (top < list.scrollTop || top + ROW > list.scrollTop + list.clientHeight) list.scrollTop = top - list.clientHeight / 2;
  }

  function showClasses() {
    fill("#classes", [session.state.classes, session.currentLabel], () => session.state.classes.map(({ name, count }, index) => {
      const swatch = element("i", {}), key = index < 9 ? [element("kbd", {}, index + 1)] : [];
      const parts = [swatch, element("span", {}, name), element("small", {}, count.toLocaleString("en")), ...key];
      const row = element("button", { ariaPressed: name === session.currentLabel, title: name }, ...parts);
      swatch.style.background = session.colourOf(name);
      row.dataset.label = name;
      return row;
    }));
  }

  function showModel({ photos, average_precision: precision, objects, saved, saved_photos: savedPhotos, activity, problem }) {
    const validation = objects ? `Checked on ${counted(objects, "object")} in held-out photos.` : "Too few photos to hold any out.";
    const file = saved && `Saved as ${saved}, from ${counted(savedPhotos, "photo")}. ${validation}`;
    write("#precision", precision?.toFixed(2) ?? "–");
    write("#learned", (photos ?? 0).toLocaleString("en"));
    write("#model", file ?? (photos ? "Not saved yet." : "A detector starts to learn when the first photo is done."));
    write("#activity", problem ? `No new model: ${problem}` : activity && `${activity}…`);
    find("#activity").className = problem && "note";
  }

  function hint() {
    if (view.hidden) return "The boxes are hidden. H shows them.";
    if (pointer.widening) return "Move to the object's side, and click.";
    if (session.slow) return "Looking for proposals…";
    if (session.proposals.length) return "Dashed boxes are proposals.";
    if (session.kept.length) return `${session.kept.length.toLocaleString("en")} in this photo.`;
    return session.turned ? "Drag along an object's middle, from end to end." : "Drag a box around an object.";
  }

  function show() {
    if (!session.folder || session.photo < 0) return;
    const { folder, state, proposals } = session, waiting = session.outbox.waiting.length;
    const done = state.states.split("d").length - 1;
    document.title = `${folder.name} – handcraft label`;
    write("#title", folder.photos[session.photo]);
    write("#saved", waiting ? "Saving…" : "All saved");
    write("#progress", `${done.toLocaleString("en")} of ${folder.photos.length.toLocaleString("en")} done`);
    write("#hint", hint());
    write("#proposed", counted(proposals.length, "proposal"));
    write("#unsaved", waiting ? `The last ${counted(waiting, "change")} did not reach it.` : "All your work is saved.");
    find("#bar").style.width = `${(100 * done) / folder.photos.length}%`;
    find("#rows").style.height = `${folder.photos.length * ROW}px`;
    find("#pending").hidden = !proposals.length;
    find("#badge").hidden = find("[data-do=reopen]").hidden = !session.done;
    find("[data-do=upright]").ariaPressed = !session.turned;
    find("[data-do=turned]").ariaPressed = session.turned;
    if (session.stopped) find("#stopped").open || find("#stopped").showModal();
    else find("#stopped").close();
    fill("#notes", folder.notes, () => folder.notes.map((note) => element("p", { className: "note" }, note)));
    showPhotos();
    showClasses();
    showModel(state.model);
  }

  function say(text) {
    write("#message", text);
    find("#message").hidden = !text;
    clearTimeout(messageTimer);
    if (text && session.size) messageTimer = setTimeout(say, MESSAGE_MS, "");
  }

  session.addEventListener("change", show);
  session.addEventListener("photo", () => (show(), revealPhoto(), say("")));
  session.addEventListener("message", (event) => say(event.detail));
  list.addEventListener("scroll", showPhotos);
  addEventListener("resize", show);
}
