// The image view. The server draws every picture, so that what is shown is what a download holds.

import { ask, call, form, mayPass } from "./api.js";
import { $, complain, counted, element, onPress, pause, useShortcuts, warnBeforeLeaving } from "./page.js";
import { releaseName, stem } from "./serve_files.js";
import { addVideo } from "./serve_jobs.js";

const TRIES = 3;
// Each has a `file`, a `name` and a `button`, and later a `problem` or the `result` for some `query`.
let entries = [];
let current = null;
let working = null;
const SLIDERS = { threshold: "threshold", min_score: "min-score" };
// Only the sliders that the user has moved, so that each model starts at its own settings.
const moved = {};

const settings = () => ({ model: $("model").value, ...moved });
const isFresh = (entry) => entry.query === JSON.stringify(settings());
const isOwed = (entry) => !entry.problem && !(isFresh(entry) && (entry !== current || entry.result.views));
const hasPolyp = (entry) => Boolean(entry.result?.polyps.length);
const passesFilter = (entry) => !$("only-polyps").checked || hasPolyp(entry) || entry === current;
const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.001 ? 2 : 1)}%`;

export function addImages(files) {
  for (const entry of files) {
    entry.button = element("button", { title: entry.name, onclick: () => select(entry) }, "…");
    entries.push(entry);
    $("strip").append(entry.button);
  }
  if (files.length) select(files[0]);
}

// Brings every image up to the present settings, the one on screen first.
export function catchUp() {
  const work = async () => {
    for (let entry; (entry = [current, ...entries].find((each) => each && isOwed(each))); show()) await outline(entry);
  };
  show();
  return (working ??= work().finally(() => (working = null)));
}

async function outline(entry, triesLeft = TRIES) {
  const query = settings();
  try {
    const output = entry === current ? "view" : "thumbnail";
    entry.result = await ask("/api/segment", { ...query, output }, { method: "POST", body: form([entry]) });
    entry.query = JSON.stringify(query);
    if (entry !== current) delete entry.result.views;
  } catch (error) {
    // Only the server can tell a DICOM clip from a still.
    if (error.status === 415 || (error.status === 413 && !entry.file.type.startsWith("image/"))) {
      remove([entry]);
      return addVideo({ file: entry.file, name: entry.name });
    }
    if (mayPass(error) && triesLeft) return pause(1000).then(() => outline(entry, triesLeft - 1));
    entry.problem = error.message.includes(entry.name) ? error.message : `${entry.name}: ${error.message}`;
    entry.result = null;
    complain(new Error(entry.problem));
    if (entry === current) current = entries.slice(entries.indexOf(entry)).find((each) => !each.problem) ?? entry;
  }
  mark(entry);
}

function mark(entry) {
  const verdict = entry.problem ? "could not be read" : counted(entry.result.polyps.length, "polyp");
  const picture = entry.problem ? "" : element("img", { src: entry.result.thumbnail, alt: "" });
  const badge = entry.problem ? "!" : entry.result.polyps.length || "";
  entry.button.ariaLabel = `${entry.name}: ${verdict}`;
  entry.button.className = entry.problem ? "failed" : "";
  entry.button.replaceChildren(picture, element("span", { className: "badge" }, badge));
}

function remove(gone) {
  for (const entry of gone) entry.button.remove();
  entries = entries.filter((entry) => entry.button.isConnected);
  if (!entries.includes(current)) current = entries[0] ?? null;
}

function discard(gone) {
  for (const entry of gone) releaseName(entry.name);
  remove(gone);
  catchUp();
}

function select(entry) {
  if (current?.result && current !== entry) delete current.result.views;
  current = entry;
  catchUp();
  $("strip").scrollLeft = entry.button.offsetLeft - $("strip").clientWidth / 2;
  if ($("strip").contains(document.activeElement)) entry.button.focus();
}

function step(by) {
  const shown = entries.filter(passesFilter);
  const next = shown[shown.indexOf(current) + by];
  if (next) select(next);
}

function show() {
  $("images").hidden = !current;
  for (const entry of entries) {
    Object.assign(entry.button, { ariaPressed: entry === current, tabIndex: entry === current ? 0 : -1, hidden: !passesFilter(entry) });
  }
  const done = entries.filter(isFresh);
  const failed = entries.filter((entry) => entry.problem).length;
  const owed = entries.length - done.length - failed;
  const parts = [`${done.filter(hasPolyp).length} of ${counted(done.length, "image").toLowerCase()} with a polyp`];
  if (failed) parts.push(`${failed} unreadable`);
  if (owed) parts.push(`${owed} to go`);
  $("total").textContent = parts.slice(done.length ? 0 : 1).join(", ");
  $("stop").hidden = entries.every((entry) => entry.result || entry.problem);
  if (current) showCurrent();
}

function showCurrent() {
  const { name, problem, result } = current;
  const view = $("views").querySelector(":checked").value;
  const polyps = isFresh(current) ? (result?.polyps ?? []) : [];
  $("image-name").textContent = name;
  $("picture").hidden = !result;
  if (result) Object.assign($("picture"), { src: result.views?.[view] ?? result.thumbnail, alt: `The ${view} view of ${name}` });
  $("picture").ariaBusy = isOwed(current);
  $("verdict").textContent = problem ?? (isFresh(current) ? `${counted(polyps.length, "polyp")} outlined` : "Outlining…");
  const line = ({ score, area }) => `Score ${score.toFixed(2)}, ${percent(area / result.width / result.height)} of the frame`;
  $("polyps").replaceChildren(...polyps.map((polyp) => element("li", {}, line(polyp))));
  $("uncertainty-note").hidden = view !== "uncertainty";
  $("get-mask").disabled = $("get-overlay").disabled = Boolean(problem);
  for (const [setting, id] of Object.entries(SLIDERS)) {
    $(id).value = moved[setting] ?? result?.[setting] ?? $(id).value;
    $(`${id}-value`).value = $(id).valueAsNumber.toFixed(2);
  }
}

async function download(path, chosen, output, name) {
  const blob = await (await call(path, { ...settings(), output }, { method: "POST", body: form(chosen) })).blob();
  const link = element("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

// Waits until it is known which files can be read.
async function downloadAll(output, ending) {
  await catchUp();
  const good = entries.filter((entry) => !entry.problem);
  const bad = entries.filter((entry) => entry.problem).map((entry) => entry.name);
  if (!good.length) throw new Error("No image could be read, so there is nothing to download.");
  const others = good.length > 1 ? `_and_${good.length - 1}_more` : "";
  await download("/api/batch", good, output, `${stem(good[0].name)}${others}_${ending}`);
  if (bad.length) throw new Error(`The download lacks what could not be read: ${bad.join(", ")}.`);
}

$("views").onchange = $("only-polyps").onchange = show;
for (const [setting, id] of Object.entries(SLIDERS)) {
  $(id).oninput = () => {
    moved[setting] = $(id).value;
    catchUp();
  };
}
$("previous").onclick = () => step(-1);
$("next").onclick = () => step(1);
$("stop").onclick = () => discard(entries.filter((entry) => !entry.result && !entry.problem));
$("clear").onclick = () => confirm("Take all images off this page?") && discard(entries);
$("get-mask").onclick = () => download("/api/segment", [current], "mask", `${stem(current.name)}_mask.png`).catch(complain);
$("get-overlay").onclick = () => download("/api/segment", [current], "overlay", `${stem(current.name)}_overlay.jpg`).catch(complain);
onPress($("get-masks"), () => downloadAll("masks", "masks.zip"));
onPress($("get-coco"), () => downloadAll("coco", "coco.json"));
useShortcuts($("images"));
warnBeforeLeaving(() => entries.length);
