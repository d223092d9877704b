// The page of `polypseg review`: which item is shown, and what can be decided about it.

import { $, clock, complain, element, onPress, useShortcuts } from "./page.js";
import { openEditor } from "./review_editor.js";
import { showList, stateOf, titleOf } from "./review_list.js";
import { partOf, showPictures } from "./review_pictures.js";
import { decide, keepFresh, refresh, review, undo, undoLast } from "./review_store.js";

const FETCHED_AHEAD = 4;
let current = null;
let outline = true;
let listedRecordings = null;

const isOpen = (item) => item.kind === "changed" || item.status === "unreviewed";
const isInRecording = (item) => item.kind === "finding" || item.kind === "drawn";
const headOf = (item) => item.merged_into ?? item.id;
const timesOf = (item) => `${clock(item.first_time)} to ${clock(item.last_time)}`;

function listed() {
  const filter = $("filter").value;
  const passes = (item) => filter === "all" || (filter === "unreviewed" ? isOpen(item) : stateOf(item) === filter);
  return review.items.filter((item) => item === current || passes(item));
}

function partnersOf(item) {
  if (!isInRecording(item)) return [];
  const others = review.items.filter((each) => isInRecording(each) && each.place === item.place && headOf(each) !== headOf(item));
  return others.sort((a, b) => Math.abs(a.first_time - item.first_time) - Math.abs(b.first_time - item.first_time));
}

function select(item) {
  current = item ?? current;
  if (current && isInRecording(current)) $("recording").value = current.place;
  show();
}

function neighbours(by, count) {
  const items = listed();
  const first = items.indexOf(current) + by;
  return first < 0 ? [] : items.slice(first, first + count);
}

const neighbour = (by) => neighbours(by, 1)[0];

function factsOf(item) {
  const facts = { finding: [timesOf(item)], drawn: [`Drawn at ${clock(item.first_time)}`], image: [], changed: [] }[item.kind];
  if (item.score !== null) facts.push(`peak score ${item.score.toFixed(2)}`);
  else if (item.kind === "image") facts.push("the model outlined nothing");
  if (item.merged_into) facts.push(`merged with #${review.byId.get(item.merged_into).number}`);
  return facts.join(", ");
}

function historyRow({ id, action, value }) {
  const text = {
    status: value === "kept" ? "Kept" : "Rejected",
    note: value ? `Note: ${value}` : "Note removed",
    merge: `Merged with #${review.byId.get(value)?.number ?? "?"}`,
    outline: "Outline corrected",
    dismiss: "Dismissed",
  }[action];
  const button = element("button", { ariaLabel: `Undo: ${text}` }, "Undo");
  onPress(button, () => undo(id));
  return element("li", { className: "row" }, button, text);
}

function showItem(item) {
  const changed = item.kind === "changed";
  const clean = item.kind === "image" && item.score === null && !item.correction;
  $("title").textContent = titleOf(item);
  Object.assign($("status"), { textContent: stateOf(item), className: `status ${stateOf(item)}` });
  $("facts").textContent = factsOf(item);
  $("changed").textContent = item.changed;
  for (const id of ["keep", "reject", "correct", "merge", "add-note", "outline"]) $(id).hidden = changed;
  $("dismiss").hidden = !changed;
  $("keep-text").textContent = clean ? "No polyp" : "Keep";
  $("reject").disabled = clean;
  $("merge").disabled = !partnersOf(item).length;
  $("outline").ariaPressed = outline;
  $("history").replaceChildren(...item.decisions.map(historyRow));
  showPictures(item, neighbours(1, FETCHED_AHEAD), outline);
}

function show() {
  const done = review.items.filter((item) => !isOpen(item)).length;
  $("done").textContent = `${done} of ${review.items.length} reviewed`;
  $("progress").value = done / (review.items.length || 1);
  $("item").hidden = !current;
  $("nothing").hidden = Boolean(current);
  showList(listed(), current, select);
  if (current) showItem(current);
}

review.onChange = () => {
  $("folder").textContent = review.name;
  if (listedRecordings !== review.recordings) {
    listedRecordings = review.recordings;
    $("recording").replaceChildren(...review.recordings.map(({ place, label }) => element("option", { value: place }, label)));
    $("missed").hidden = !review.recordings.length;
  }
  // Another day's review goes on where this one stopped.
  current = review.byId.get(current?.id) ?? review.items.find(isOpen) ?? review.items[0] ?? null;
  select();
};

function decideOn(item, action, value) {
  return decide(item, action, value).catch((error) => {
    complain(new Error(`Not saved for ${titleOf(item)}${action === "note" ? ` ("${value}")` : ""}: ${error.message}`));
    select(review.byId.get(item.id));
  });
}

// The reviewer moves on while it is being saved, and is brought back if that fails.
function decideAndGoOn(action, value) {
  decideOn(current, action, value);
  select(neighbour(1));
}

$("previous").onclick = () => select(neighbour(-1));
$("next").onclick = () => select(neighbour(1));
$("keep").onclick = () => decideAndGoOn("status", "kept");
$("reject").onclick = () => decideAndGoOn("status", "rejected");
$("dismiss").onclick = () => decideAndGoOn("dismiss");
$("undo").onclick = () => undoLast(current).then((id) => select(review.byId.get(id)), complain);
$("outline").onclick = () => {
  outline = !outline;
  show();
};
$("filter").onchange = () => {
  current = null;
  select(listed()[0]);
};
$("add-note").onclick = () => {
  const item = current;
  $("note").value = item.note;
  $("save-note").onclick = () => $("note").value !== item.note && decideOn(item, "note", $("note").value);
  $("note-dialog").showModal();
};
$("note").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  $("save-note").click();
};
$("merge").onclick = () => {
  const item = current;
  const card = (other) => {
    const picture = element("img", { src: partOf(other, other.kind === "drawn" ? "picture" : "thumbnail"), alt: "", loading: "lazy" });
    return element("button", { onclick: () => decideOn(item, "merge", other.id) }, picture, `#${other.number}: ${timesOf(other)}`);
  };
  $("partners").replaceChildren(...partnersOf(item).map(card));
  $("merge-dialog").showModal();
};
onPress($("correct"), () => openEditor({ place: current.place, is_image: current.kind === "image", frame: current.frame }, current.label));
onPress($("draw"), () => {
  const { value: place, text } = $("recording").selectedOptions[0];
  return openEditor({ place, is_image: false, frame: current?.place === place ? current.frame : 0 }, text);
});
useShortcuts($("desk"));
refresh().catch(complain).then(keepFresh);
