// The image view.

import { upload } from "./api.js";
import { $, complain, counted, element, showProgress, task } from "./page.js";
import { loadLayers, paint } from "./paint.js";

let entries = [];
let current = null;
let layers = null;

const settings = (entry) => ({ model: entry.model, threshold: $("threshold").value });
const stem = (file) => file.name.replace(/\.[^.]*$/, "");
const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.001 ? 2 : 1)}%`;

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
      const query = { ...settings(entry), output: "view" };
      entry.result = await (await upload("/api/segment", [file], query, signal)).json();
      entry.listedAt = query.threshold;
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

async function select(entry) {
  current = entry;
  const loaded = await loadLayers(entry.result);
  if (current !== entry) return;
  layers = loaded;
  for (const each of entries) each.button.ariaPressed = each === entry;
  $("image-name").textContent = entry.file.name;
  $("images").hidden = false;
  repaint();
  await listPolyps();
}

function repaint() {
  const threshold = $("threshold").valueAsNumber;
  const view = $("views").querySelector(":checked").value;
  $("threshold-value").value = threshold.toFixed(2);
  if (!layers) return;
  const share = paint($("canvas"), layers, view, threshold);
  $("canvas").ariaLabel = `The ${view} view of ${current.file.name}`;
  $("cover").textContent =
    view === "uncertainty" ? "Blue marks where the model is unsure." : `${percent(share)} of the frame is outlined.`;
}

// The list comes from the server, so that it is exactly what a download would hold.
async function listPolyps() {
  const entry = current;
  const query = settings(entry);
  if (entry.listedAt !== query.threshold) {
    const answer = await upload("/api/segment", [entry.file], query).then((reply) => reply.json(), complain);
    if (!answer || entry !== current || query.threshold !== $("threshold").value) return;
    entry.result.polyps = answer.polyps;
    entry.listedAt = query.threshold;
  }
  const { polyps, width, height } = entry.result;
  $("verdict").textContent = `${counted(polyps.length, "polyp")} outlined`;
  const line = ({ score, area }) => `Score ${score.toFixed(2)}, ${percent(area / width / height)} of the frame`;
  $("polyps").replaceChildren(...polyps.map((polyp) => element("li", {}, line(polyp))));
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
$("threshold").oninput = () => {
  repaint();
  clearTimeout(settling);
  settling = setTimeout(() => current && listPolyps(), 200);
};
$("get-mask").onclick = () => download("/api/segment", [current.file], "mask", `${stem(current.file)}_mask.png`);
$("get-overlay").onclick = () => download("/api/segment", [current.file], "overlay", `${stem(current.file)}_overlay.jpg`);
$("get-masks").onclick = () => download("/api/batch", allFiles(), "masks", "masks.zip");
$("get-coco").onclick = () => download("/api/batch", allFiles(), "coco", "coco.json");
