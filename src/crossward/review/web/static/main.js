// Starts the page, with the keys and buttons that notes and mentions share.

import { get } from "./api.js";
import { codingTask } from "./coding.js";
import { button, byId, element, fill, showLine } from "./dom.js";
import { bindKeys } from "./keys.js";
import { labellingTask } from "./labelling.js";
import { drafts, openPrompt } from "./prompt.js";
import { Review } from "./review.js";
import { scrollText } from "./text.js";

async function start() {
  const { noun, reviewer, model } = await get("about");
  const review = new Review(noun);
  const task = (review.task = (noun === "note" ? codingTask : labellingTask)(review));

  const finish = () => review.finish({ do: "finish" });
  const undo = () => review.undo();
  const move = (way, end) => () => review.go(async () => (await review.worklist.refresh())[way], `This is the ${end} ${noun} listed.`);
  const showKeys = () => byId("keys").showModal();

  /** The flag goes on the item that is shown when the words are given. */
  function query() {
    const earlier = review.item?.query ?? null;
    const question = {
      title: "Query to the physician",
      about: `The ${noun} moves from To do to Queries. Nothing is sent.`,
      label: "What is unclear? You may leave it empty.",
      words: drafts.get(review.item?.number) ?? earlier ?? "",
      removable: earlier !== null,
    };
    openPrompt(question, (text) => {
      const number = review.item?.number;
      drafts.set(number, text);
      review.save({ do: "query", text }, () => drafts.delete(number));
    });
  }

  const filters = ["Show all", "Show those to do", "Show queries", "Show the finished"];
  const commands = [
    ...task.keys,
    { keys: ["Enter"], does: `${task.finish}, and go to the next to do`, run: finish },
    { keys: ["U"], does: "Undo", run: undo },
    { keys: ["F"], does: "Flag for a query to the physician", run: query },
    { keys: ["→", "]"], does: `Next ${noun}`, run: move("next", "last"), hint: true },
    { keys: ["←", "["], does: `Previous ${noun}`, run: move("previous", "first"), hint: "Previous" },
    { keys: ["Space"], does: "Scroll the text down", run: () => scrollText(1), repeats: true },
    { keys: ["Shift+Space"], does: "Scroll the text up", run: () => scrollText(-1), repeats: true },
    { keys: ["G"], does: "Find in the worklist", run: () => byId("find").select() },
    ...filters.map((does, index) => ({ keys: [`${index + 1}`], does, run: () => review.worklist.filter(index) })),
    { keys: ["?"], does: "These keys", run: showKeys },
  ];
  bindKeys(commands, review);

  fill(byId("actions"), [
    element("p", { id: "refusal", role: "alert", hidden: true }),
    ...task.buttons,
    button("Query", "F", query),
    button("Undo", "U", undo),
    button(task.finish, "Enter", finish, "primary"),
  ]);
  byId("about").textContent = [reviewer, noun === "note" && `Suggestions: ${model}`].filter(Boolean).join(" · ");
  byId("resume").onclick = () => review.resume();
  // After the first click of a double click, another code or item may be under the pointer.
  byId("work").addEventListener("click", (event) => event.detail > 1 && event.target.closest("button") && event.stopPropagation(), true);
  byId("show-keys").onclick = showKeys;
  byId("keys-close").onclick = () => byId("keys").close();
  for (const dialog of document.querySelectorAll("dialog")) dialog.onclose = () => review.focus();

  const remembered = Number(location.hash.match(/^#([1-9]\d{0,14})$/)?.[1]) || null;
  review.go(() => review.worklist.start(remembered));
}

start().catch((failure) => showLine("trouble", failure.message));
