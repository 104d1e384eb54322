// The open item and the queue of actions. Each action waits for the one before, and is shown only once it is saved.

import { Failure, get, post } from "./api.js";
import { byId, showLine } from "./dom.js";
import { Worklist } from "./worklist.js";

const CONFLICT = 409;
const REFUSED = 422;

export class Review {
  item = null;
  task = null;
  #turn = Promise.resolve();
  #failures = 0;
  #waiting = 0;
  #trail = []; // the item of each decision since the person last chose an item, for undoing across items
  #versions = new Map();
  #lastingAlert = null;

  constructor(noun) {
    this.noun = noun;
    this.worklist = new Worklist(this);
  }

  /** Queue an action on whichever item is open when it runs. */
  inTurn(task) {
    this.#enqueue(() => this.item && task());
  }

  /** Queue a step. If it fails, the steps queued after it are dropped, since they assumed that it succeeded. */
  #enqueue(task) {
    const failures = this.#failures;
    document.body.ariaBusy = ++this.#waiting > 0;
    this.#turn = this.#turn
      .then(() => failures === this.#failures && task())
      .catch((failure) => this.#failed(failure))
      .finally(() => (document.body.ariaBusy = --this.#waiting > 0));
  }

  /** Open an item, given its number or a function that finds it. */
  go(number, otherwise = `No ${this.noun} matches.`) {
    this.#enqueue(async () => {
      const chosen = typeof number === "function" ? await number() : number;
      if (!chosen) return this.say(otherwise);
      this.#trail = [];
      this.say("");
      await this.#open(chosen);
    });
  }

  async save(action, done, beforeDrawing = () => {}) {
    const { number, version } = this.item;
    const changed = await this.#send(number, version, action);
    if (changed) this.#trail.push(number);
    beforeDrawing();
    this.draw();
    this.say(changed ? `✓ Saved. ${done}.` : "Nothing changed.");
    this.worklist.refresh(number);
  }

  /** Save, and go on to the next item that is still to do. */
  async finish(action, done) {
    await this.save(action, done);
    const { next_open, reading, counts } = await this.worklist.refresh();
    if (next_open) return this.#open(next_open);
    const left = reading ? "More are being read" : counts.open ? "Nothing more to do under this filter" : null;
    if (left) return this.say(`✓ Saved. ${left}.`);
    showLine("notice", `Nothing is left to do. To write the finished ${this.noun}s to a file, run “crossward export”.`);
  }

  async undo() {
    const number = this.#trail.pop() ?? this.item.number;
    const arrived = number !== this.item.number;
    const before = new Map(this.item.codes?.map((row) => [row.code, row.verdict]));
    await this.#send(number, this.#versions.get(number), { do: "undo" });
    const restored = this.item.codes?.find((row) => before.get(row.code) !== row.verdict);
    if (restored && !arrived) this.task.select(restored.code);
    this.draw(arrived);
    this.say("✓ Saved. Undone.");
    this.worklist.refresh(number);
  }

  draw(arrived = false) {
    const { number, id, patient, date, section, parts, finished, query, saved, notice } = this.item;
    const last = saved && `Last saved by ${saved.reviewer}, ${new Date(saved.at).toLocaleString()}, beside ${saved.model}`;
    const state = query !== null ? "queried" : finished ? "finished" : "";
    byId("title").textContent = `${this.noun === "mention" ? "Mention in" : parts.length ? "Record" : "Note"} ${id}`;
    byId("details").textContent = [patient && `Patient ${patient}`, date, section].filter(Boolean).join(" · ");
    Object.assign(byId("state"), { className: state, title: last ?? "" });
    byId("state").textContent = finished ? `✓ Finished by ${saved.reviewer}` : "";
    showLine("query", query === null ? null : `⚑ Query to the physician${query && `: ${query}`}`);
    showLine("notice", notice);
    showLine("refusal", null);
    history.replaceState(null, "", `#${number}`);
    this.task.draw(this.item, arrived);
    if (!document.activeElement.matches("#find")) this.focus();
  }

  focus() {
    if (document.querySelector("dialog[open]")) return;
    (byId("choices").querySelector('[aria-current="true"]') ?? byId("choices")).focus({ preventScroll: true });
  }

  say(message) {
    byId("status").textContent = message;
  }

  refuse(message) {
    this.say("");
    showLine("refusal", message);
  }

  /** A `lasting` alert comes back whenever no other is shown. */
  warn(message, { lasting = false } = {}) {
    if (lasting) this.#lastingAlert = message;
    showLine("alert", message ?? this.#lastingAlert);
  }

  async #open(number) {
    this.#keep(await get(`items/${number}`));
    this.draw(true);
    this.worklist.refresh(number);
  }

  async #send(number, version, action) {
    this.say("Saving…");
    try {
      this.#keep(await post(`items/${number}`, { version, action }));
    } catch (failure) {
      throw Object.assign(failure, { unsaved: number });
    }
    return this.item.version !== version;
  }

  #keep(item) {
    this.item = item;
    this.#versions.set(item.number, item.version);
    this.warn(null);
  }

  async #failed(failure) {
    if (!(failure instanceof Failure)) reportError(failure);
    if (failure.status === REFUSED) {
      if (failure.code) this.task.select(failure.code);
      this.draw();
      this.refuse(failure.message);
    } else if (failure.status === CONFLICT) {
      this.#trail = [];
      await this.#open(failure.unsaved).catch(() => {});
      this.say("Not saved.");
      this.warn(`Not saved: ${this.item.saved?.reviewer ?? "someone"} changed this ${this.noun} in another tab. It now shows those changes.`);
    } else {
      this.say(failure.unsaved ? "Not saved." : "");
      this.warn(`${failure.unsaved ? "Not saved. " : ""}${failure.message}`);
    }
    this.#failures++;
  }
}
