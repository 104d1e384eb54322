// The worklist: a window of rows around the open item, its filters, and the progress.

import { get } from "./api.js";
import { button, byId, counted, element, fill, showLine } from "./dom.js";

const FILTERS = { all: "All", open: "To do", queried: "Queries", finished: "Finished" };
const WHILE_READING_MS = 700;
const AFTER_TYPING_MS = 250;

export class Worklist {
  #show = "all";
  #current = null;
  #latest = null;
  #timer = null;

  /** `page` has `noun`, `go(number)` and `focus()`. */
  constructor(page) {
    this.page = page;
    byId("find").oninput = () => this.#refreshIn(AFTER_TYPING_MS);
    byId("find").onkeydown = (event) => {
      if (event.key === "Escape") setTimeout(() => page.focus());
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      this.#openFirst();
    };
    byId("label-filter").onchange = () => this.#openFirst();
  }

  /** The window around an item, or around the one that was asked for last. */
  refresh(current = this.#current) {
    clearTimeout(this.#timer);
    this.#current = current;
    const request = (this.#latest = this.#fetch(current));
    request.then(
      (window) => request === this.#latest && this.#draw(window),
      (failure) => showLine("trouble", failure.message),
    );
    return request;
  }

  /** The item to open on: the one remembered, or the first to do, even if it has yet to be read. */
  async start(remembered) {
    for (;;) {
      const { anchor, reading, counts } = await this.refresh(remembered);
      if (!reading || (remembered ? anchor === remembered : counts.open)) return anchor;
      await new Promise((resolve) => setTimeout(resolve, WHILE_READING_MS));
    }
  }

  filter(index) {
    this.#show = Object.keys(FILTERS)[index];
    this.refresh();
  }

  #fetch(around) {
    return get("worklist", { show: this.#show, find: byId("find").value, label: byId("label-filter").value || null, around });
  }

  #refreshIn(milliseconds) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.refresh(), milliseconds);
  }

  #openFirst() {
    this.refresh();
    this.page.go(async () => (await this.#fetch(null)).anchor);
    this.page.focus();
  }

  #draw({ named, rows, earlier, later, counts, reading, error }) {
    const total = counted(counts.all, this.page.noun);
    byId("tally").textContent = `${counts.finished.toLocaleString("en")} of ${total} finished${reading ? ", reading more…" : ""}`;
    Object.assign(byId("progress"), { max: counts.all, value: counts.finished });
    showLine("trouble", error);
    if (reading) this.#refreshIn(WHILE_READING_MS);

    if (!byId("filters").firstChild) fill(byId("filters"), Object.values(FILTERS).map((label, index) => this.#filter(label, index)));
    Object.keys(FILTERS).forEach((show, index) => {
      const node = byId("filters").children[index];
      node.ariaPressed = show === this.#show;
      node.lastChild.textContent = counts[show].toLocaleString("en");
    });

    const drawing = JSON.stringify([named, rows, earlier, later, this.#current]);
    if (drawing === this.drawn) return;
    this.drawn = drawing;
    const more = (label, number) => number && element("li", {}, button(label, null, () => this.page.go(number), "more"));
    const others = rows.filter((row) => !named.some(({ number }) => number === row.number));
    const [first, rest] = [named, others].map((part) => part.map((row) => this.#row(row)));
    const none = !first.length && !rest.length && element("li", { className: "empty" }, `No ${this.page.noun} matches.`);
    fill(byId("worklist"), [...first, more("Earlier", earlier), ...rest, more("Later", later), none]);
    byId("worklist").querySelector('[aria-current="true"]')?.scrollIntoView({ block: "nearest" });
  }

  #filter(label, index) {
    const onclick = () => {
      this.filter(index);
      this.page.focus();
    };
    return element("button", { type: "button", title: `Key ${index + 1}`, onclick }, label, element("span"));
  }

  #row({ number, id, preview, started, finished, queried, outcome }) {
    const [sign, state, className] = queried
      ? ["⚑", "Query", "queried"]
      : finished
        ? ["✓", "Finished", "finished"]
        : [started ? "◐" : "○", started ? "Begun" : "To do", ""];
    const [first, second] = this.page.noun === "note" ? [id, outcome || preview] : [preview, outcome || id];
    const current = number === this.#current;
    const properties = { type: "button", tabIndex: current ? 0 : -1, ariaCurrent: current, onclick: () => this.page.go(number) };
    const mark = element("span", { className: `sign ${className}`, role: "img", ariaLabel: state, title: state }, sign);
    return element("li", {}, element("button", properties, mark, element("b", {}, first), element("small", {}, second)));
  }
}
