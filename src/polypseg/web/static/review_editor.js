// The dialog in which an image, or any frame of a recording, is corrected.

import { ask } from "./api.js";
import { $, clock, element, onPress, useShortcuts, warnBeforeLeaving } from "./page.js";
import { isPainted, paintedPng, startFrom } from "./review_brush.js";
import { correct } from "./review_store.js";

// The frame on the easel: its `place`, `is_image` and `frame`.
let shown = null;
let title = "";
let loading = false;

const mayDiscard = () => !isPainted() || confirm("Discard the changes to this frame?");
const tell = (error) => ($("editor-problem").textContent = error.message);

async function load(wanted, step = 0) {
  const reply = await ask("/api/frame", { ...wanted, step });
  const mask = element("img", { src: reply.mask });
  await mask.decode();
  shown = { ...wanted, frame: reply.frame };
  $("under").src = reply.image;
  startFrom(mask);
  $("editor-title").textContent = wanted.is_image ? title : `${title} at ${clock(reply.time)}, frame ${reply.frame}`;
  $("editor-problem").textContent = "";
  $("frames").hidden = wanted.is_image;
  if (!wanted.is_image) Object.assign($("frame"), { min: reply.first, max: reply.last, value: reply.frame });
}

async function goTo(frame, step) {
  if (loading) return;
  loading = $("easel").inert = true;
  if (mayDiscard()) await load({ ...shown, frame }, step).catch(tell);
  loading = $("easel").inert = false;
  $("frame").value = shown.frame;
  if (document.activeElement !== $("frame")) $("easel").focus();
}

export async function openEditor(wanted, label) {
  title = label;
  await load(wanted);
  $("editor").showModal();
}

$("earlier").onclick = () => goTo(shown.frame, -1);
$("later").onclick = () => goTo(shown.frame, 1);
$("frame").onchange = () => goTo($("frame").valueAsNumber, 0);
$("close-editor").onclick = () => mayDiscard() && $("editor").close();
// Left to the browser, a second Escape would close the dialog unasked.
$("editor").onkeydown = (event) => {
  if (event.key !== "Escape") return;
  event.preventDefault();
  $("close-editor").click();
};
onPress($("save-outline"), async () => {
  const frame = shown;
  await correct(frame, await paintedPng()).then(() => $("editor").close(), tell);
});
useShortcuts($("editor"));
warnBeforeLeaving(() => $("editor").open && isPainted());
