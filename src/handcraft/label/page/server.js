// Talking to the server. Changes wait in an outbox that outlives a reload, and go one at a time, in order.

const KEY = `outbox ${document.baseURI}`;
const RETRY_MS = 1000;

/** The server's own words on why it will not do something. */
export class Refusal extends Error {}

export async function ask(path, change) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(change) };
  const answer = await fetch(path, change ? post : {});
  if (answer.ok) return answer.json();
  throw new (answer.status === 403 ? Error : Refusal)(await answer.text());
}

export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

export class Outbox {
  waiting = JSON.parse(sessionStorage.getItem(KEY) ?? "[]");
  added = 0;
  #sending = null;

  /** `onSaved(state)` follows each change that is on disk, and `onFailed(error)` each try that failed. */
  constructor(onSaved, onFailed) {
    Object.assign(this, { onSaved, onFailed });
    addEventListener("beforeunload", (event) => this.waiting.length && event.preventDefault());
  }

  add(photo, change) {
    this.waiting.push({ photo, change });
    this.added++;
    this.flush();
    this.#keep();
  }

  /** Resolves once nothing is waiting. */
  flush() {
    if (this.waiting.length) this.#sending ??= this.#send();
    return this.#sending;
  }

  async #send() {
    while (this.waiting.length) {
      const { photo, change } = this.waiting[0];
      try {
        const state = await ask(`photos/${photo}/edit`, change);
        this.#drop();
        this.onSaved(state);
      } catch (error) {
        if (error instanceof Refusal) this.#drop();
        this.onFailed(error);
        if (!(error instanceof Refusal)) await pause(RETRY_MS);
      }
    }
    this.#sending = null;
  }

  #drop() {
    this.waiting.shift();
    this.#keep();
  }

  #keep() {
    sessionStorage.setItem(KEY, JSON.stringify(this.waiting));
  }
}
