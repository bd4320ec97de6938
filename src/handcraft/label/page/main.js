import { listenForCommands } from "./commands.js";
import { showPanels } from "./panels.js";
import { Pointer } from "./pointer.js";
import { Session } from "./session.js";
import { View } from "./view.js";

export const session = new Session();
export const view = new View(document.querySelector("canvas"), session);
const pointer = new Pointer(view, session);

showPanels(session, view, pointer);
await session.start();
listenForCommands(session, view, pointer);
