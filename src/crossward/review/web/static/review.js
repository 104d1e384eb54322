// The open item, and the queue of requests. Three rules keep a key from landing on something that was not meant:
// - A key is bound to the item and code that are shown when it is pressed. Only its request waits in the queue.
// - While another item is on its way, a key that would decide something is not applied, and the page says so.
// - When a request fails, the queue is emptied, and nothing more is taken until the reviewer has seen why.

import { Failure, get, post } from "./api.js";
import { byId, counted, showLine } from "./dom.js";
import { describe, drawHeading, titleOf } from "./wording.js";
import { Worklist } from "./worklist.js";

const CONFLICT = 409;
const REFUSED = 422;
const GLANCE_MS = 350; // Nobody has read an item that is shown for less.
const PAUSE_MS = 500; // Keys closer together than this are one run of typing.

export class Review {
  item = null;
  task = null;
  stopped = false;
  #queue = []; // Each step has `run`, and may have an `action` to save. If it `moves`, it may show another item.
  #trail = []; // the item of each decision of this tab, for undoing across items
  #versions = new Map();
  #glancing = null; // timers
  #ignoring = null;

  constructor(noun) {
    this.noun = noun;
    this.worklist = new Worklist(this);
  }

  /** The actions that have been taken, but are not saved yet. */
  get pending() {
    return this.#queue.map((step) => step.action).filter(Boolean);
  }

  /** Whether a key may act on what is shown. If not, the page says so, and the rest of that run of keys may not either. */
  takesKeys() {
    if (this.#settled && !this.#ignoring) return true;
    this.ignore(`Not applied: the page was still changing. Look at this ${this.noun}, then press the key again.`);
    return false;
  }

  ignore(message) {
    if (this.stopped) return;
    this.refuse(message);
    clearTimeout(this.#ignoring);
    this.#ignoring = this.#timer(PAUSE_MS, () => (this.#ignoring = null));
    this.#showBusy();
  }

  /** Open an item, given its number or a function that finds it. */
  go(number, otherwise = `No ${this.noun} matches.`) {
    const run = async () => {
      this.say("Opening…");
      const chosen = typeof number === "function" ? await number() : number;
      if (chosen) await this.#open(chosen);
      this.say(chosen ? "" : otherwise);
    };
    this.#enqueue({ run, moves: true });
  }

  /** Save an action on the item that is shown. `saved` is called once it is on the disk. */
  save(action, saved = () => {}, moves = false) {
    if (!this.#settled) return this.ignore(`Not saved, since the page was still changing: ${describe(action)}.`);
    const { number } = this.item;
    const run = async (step) => {
      const changed = await this.#send(number, action);
      step.action = null;
      if (changed) this.#trail.push(number);
      this.draw();
      this.say(changed ? `✓ Saved: ${describe(action)}.` : "Nothing changed.");
      this.worklist.refresh(number);
      await saved();
    };
    this.#enqueue({ run, action, moves });
  }

  /** Save, and go on to the next item that is still to do. */
  finish(action) {
    if (this.#glancing) this.ignore(`Not applied: this ${this.noun} had only just opened. Press the key again when you have read it.`);
    else if (this.takesKeys()) this.save(action, () => this.#goOn(), true);
  }

  /** Undo this tab's last decision, wherever it was made. Without one, undo the last on the item that is shown. */
  undo() {
    const shown = this.#settled && this.item.number;
    const run = async () => {
      const number = this.#trail.at(-1) ?? (shown === this.item.number && shown);
      if (!number) return this.refuse("There is nothing more to undo.");
      const arrived = number !== this.item.number;
      await this.#send(number, { do: "undo" });
      this.#trail.pop();
      const { undone } = this.item;
      this.draw(arrived, undone.replaces ?? undone.code);
      this.say(`✓ Undid: ${describe(undone)}, in ${titleOf(this.item, this.noun)}.`);
      this.worklist.refresh(number);
    };
    if (this.item) this.#enqueue({ run, action: { do: "undo" }, moves: true });
  }

  /** Take keys again after a stop. The item is read again, since a save that got no answer may have been made. */
  resume() {
    if (!this.stopped) return;
    this.stopped = false;
    byId("alert").hidden = true;
    if (!this.item) return this.go(() => this.worklist.start(null));
    const run = async () => {
      this.#keep(await get(`items/${this.item.number}`));
      this.draw();
      this.say("");
    };
    this.#enqueue({ run, moves: true });
  }

  /** `arrived` is whether the item is newly shown, and `code` is a code to select. */
  draw(arrived = false, code = null) {
    drawHeading(this.item, this.noun);
    history.replaceState(null, "", `#${this.item.number}`);
    this.task.draw(this.item, arrived, code);
    if (!document.activeElement.matches("#find")) this.focus();
  }

  focus() {
    if (document.querySelector("dialog[open]")) return;
    (byId("choices").querySelector('[aria-current="true"]') ?? byId("choices")).focus({ preventScroll: true });
  }

  say(message) {
    byId("status").textContent = message;
  }

  /** Say why something was not done. The message stays until the next request. */
  refuse(message) {
    showLine("refusal", message);
  }

  get #settled() {
    return Boolean(this.item) && !this.stopped && !this.#queue.some((step) => step.moves);
  }

  #enqueue(step) {
    if (this.stopped) return;
    this.refuse(null);
    if (this.#queue.push(step) === 1) this.#work();
  }

  async #work() {
    this.#showBusy();
    for (let step; (step = this.#queue[0]); ) {
      try {
        await step.run(step);
        this.#queue.shift();
      } catch (failure) {
        await this.#failed(failure);
      }
    }
    this.#showBusy();
  }

  #timer(milliseconds, ended) {
    return setTimeout(() => {
      ended();
      this.#showBusy();
    }, milliseconds);
  }

  #showBusy() {
    document.body.ariaBusy = Boolean(this.#queue.length || this.#glancing || this.#ignoring);
  }

  async #goOn() {
    const { next_open, reading, counts } = await this.worklist.refresh();
    if (next_open) {
      await this.#open(next_open);
      this.#glancing = this.#timer(GLANCE_MS, () => (this.#glancing = null));
    } else if (reading || counts.open) {
      this.say(`✓ Saved. ${reading ? "More are being read" : "Nothing more to do under this filter"}.`);
    } else if (counts.queried) {
      showLine("notice", `${counted(counts.queried, this.noun)} with an open query to the physician. Press 3 to list the queries.`);
    } else {
      showLine("notice", `Nothing is left to do. To write the finished ${this.noun}s to a file, run “crossward export”.`);
    }
  }

  async #open(number) {
    this.#keep(await get(`items/${number}`));
    this.draw(true);
    this.worklist.refresh(number);
  }

  /** Return whether the action changed anything. */
  async #send(number, action) {
    const version = this.#versions.get(number);
    this.say("Saving…");
    let item;
    try {
      item = await post(`items/${number}`, { version, action });
    } catch (failure) {
      throw Object.assign(failure, { number });
    }
    this.#versions.set(number, item.version);
    this.#keep(item);
    return item.version !== version;
  }

  #keep(item) {
    const changedElsewhere = this.#versions.get(item.number) !== item.version;
    if (changedElsewhere) this.#trail = this.#trail.filter((number) => number !== item.number);
    this.item = item;
    this.#versions.set(item.number, item.version);
  }

  async #failed(failure) {
    if (!(failure instanceof Failure)) reportError(failure);
    const lost = this.pending;
    const refused = failure.status === REFUSED;
    if (refused && this.#queue.length === 1) {
      this.#queue = [];
      this.draw(false, failure.code);
      this.say("");
      return this.ignore(failure.message);
    }
    this.stopped = true;
    let cause = failure.message;
    if (failure.status === CONFLICT) {
      const opened = await this.#open(failure.number).then(() => true, () => false);
      const who = (opened && this.item.saved?.reviewer) || "Someone";
      cause = `${who} changed this ${this.noun} in another tab.${opened ? " It now shows those changes." : ""}`;
    }
    this.#queue = [];
    if (this.item) this.draw(false, failure.code ?? lost[0]?.code);
    const unsaved = lost.length ? `Not saved: ${lost.map(describe).join("; ")}. ` : "";
    this.say(lost.length ? "Not saved." : "");
    this.refuse(null);
    byId("alert-text").textContent = unsaved + cause;
    byId("alert").hidden = false;
  }
}
