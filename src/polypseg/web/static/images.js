// The image view.

import { upload } from "./api.js";
import { $, complain, counted, element, showProgress, task } from "./page.js";
import { loadLayers, paint } from "./paint.js";

let entries = [];
let current = null;
let layers = null;
// Empty until the user moves its slider, so that each model starts at its own.
let minScore = {};

const settings = (entry) => ({ model: entry.model, threshold: $("threshold").value, ...minScore });
const isStale = (entry) => JSON.stringify(entry.query) !== JSON.stringify(settings(entry));
const stem = (file) => file.name.replace(/\.[^.]*$/, "");
const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.001 ? 2 : 1)}%`;

async function segment(entry, signal) {
  const query = settings(entry);
  const output = entry.result ? "view_update" : "view";
  const reply = await upload("/api/segment", [entry.file], { ...query, output }, signal);
  return { query, result: { ...entry.result, ...(await reply.json()) } };
}

// Only the server can tell a DICOM clip from a still. A lone file that it turns away as one is returned.
export async function showImages(files, model, signal) {
  const wanted = current?.file;
  entries = [];
  current = layers = null;
  $("images").hidden = true;
  $("strip").replaceChildren();
  for (const [index, file] of files.entries()) {
    showProgress(`Outlining ${index + 1} of ${files.length}`, index / files.length);
    const entry = { file, model };
    try {
      Object.assign(entry, await segment(entry, signal));
    } catch (error) {
      if (signal.aborted) return;
      if (files.length === 1 && (error.status === 415 || (error.status === 413 && !file.type.startsWith("image/")))) return file;
      complain(error);
      continue;
    }
    const thumbnail = element("img", { src: entry.result.image, alt: file.name, loading: "lazy" });
    entry.button = element("button", { title: file.name, onclick: () => select(entry) }, thumbnail);
    entries.push(entry);
    $("strip").append(entry.button);
    if (!current || file === wanted) await select(entry);
  }
}

// What is shown comes from the server, so that it is exactly what a download would hold.
async function select(entry) {
  current = entry;
  if (isStale(entry)) {
    const fresh = await segment(entry).catch(complain);
    if (!fresh || isStale({ ...entry, ...fresh })) return;
    Object.assign(entry, fresh);
  }
  const { result } = entry;
  const loaded = await loadLayers(result);
  if (current !== entry || entry.result !== result) return;
  layers = loaded;
  for (const each of entries) each.button.ariaPressed = each === entry;
  $("image-name").textContent = entry.file.name;
  $("min-score").value = minScore.min_score ?? result.min_score;
  $("images").hidden = false;
  repaint();
  $("verdict").textContent = `${counted(result.polyps.length, "polyp")} outlined`;
  const line = ({ score, area }) => `Score ${score.toFixed(2)}, ${percent(area / result.width / result.height)} of the frame`;
  $("polyps").replaceChildren(...result.polyps.map((polyp) => element("li", {}, line(polyp))));
}

function repaint() {
  const view = $("views").querySelector(":checked").value;
  for (const id of ["threshold", "min-score"]) $(`${id}-value`).value = $(id).valueAsNumber.toFixed(2);
  if (!layers) return;
  const preview = current.query.threshold !== $("threshold").value && $("threshold").valueAsNumber;
  const share = paint($("canvas"), layers, view, preview);
  $("canvas").ariaLabel = `The ${view} view of ${current.file.name}`;
  $("cover").textContent =
    view === "uncertainty" ? "Blue marks where the model is unsure." : `${percent(share)} of the frame is outlined.`;
}

function download(path, files, output, name) {
  const fetchAndSave = async (signal) => {
    const blob = await (await upload(path, files, { ...settings(current), output }, signal)).blob();
    const link = element("a", { href: URL.createObjectURL(blob), download: name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  };
  // A download must not cancel images that are still being outlined.
  return $("busy").hidden ? task(fetchAndSave) : fetchAndSave().catch(complain);
}

const allFiles = () => entries.map((entry) => entry.file);
let settling;
$("views").onchange = repaint;
$("threshold").oninput = $("min-score").oninput = ({ target }) => {
  if (target === $("min-score")) minScore = { min_score: target.value };
  repaint();
  clearTimeout(settling);
  settling = setTimeout(() => current && select(current), 200);
};
$("get-mask").onclick = () => download("/api/segment", [current.file], "mask", `${stem(current.file)}_mask.png`);
$("get-overlay").onclick = () => download("/api/segment", [current.file], "overlay", `${stem(current.file)}_overlay.jpg`);
$("get-masks").onclick = () => download("/api/batch", allFiles(), "masks", "masks.zip");
$("get-coco").onclick = () => download("/api/batch", allFiles(), "coco", "coco.json");
