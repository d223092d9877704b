// One finished video: its overlay, timeline, findings and downloads.

import { $, clock, counted, element } from "./page.js";
import { stem } from "./serve_files.js";

const MOST_LANES = 5;
let shown = null;

// What was not seen comes first, since it decides what "no findings" is worth.
function unseen({ complete, stopped, seconds, blank, unclear_seconds }) {
  const blankSeconds = blank.reduce((sum, [start, end]) => sum + end - start, 0);
  const unclear = Math.max(blankSeconds, Object.values(unclear_seconds).reduce((sum, each) => sum + each, 0));
  const notes = complete ? [] : [`Only the first ${clock(seconds)} could be read. ${stopped ?? ""}`];
  if (unclear >= 0.1) notes.push(`For ${clock(unclear)} of ${clock(seconds)}, the picture was blank or too unclear to judge.`);
  return notes.join(" ");
}

function seek(time) {
  // A touch later, so that rounding cannot land on the frame before.
  $("player").currentTime = time + 0.001;
}

function timeline({ seconds, blank, polyps }) {
  const span = (start, end) => `left: ${(100 * start) / seconds}%; width: ${(100 * (end - start)) / seconds}%;`;
  const lanes = Math.min(polyps.length, MOST_LANES);
  const bars = polyps.map((finding, index) => {
    const title = `Finding ${finding.track} at ${clock(finding.first_time)}`;
    const style = `${span(finding.first_time, finding.last_time)} top: ${6 + (90 / lanes) * (index % lanes)}%; height: ${90 / lanes - 4}%;`;
    const onclick = (event) => {
      event.stopPropagation();
      seek(finding.first_time);
    };
    return element("button", { title, ariaLabel: title, style, onclick });
  });
  return [...blank.map((times) => element("div", { className: "blank", title: "Blank", style: span(...times) })), ...bars];
}

export function openPlayer(job) {
  const { name, path, summary } = (shown = job);
  const card = (finding) =>
    element(
      "button",
      { onclick: () => seek(finding.best_time) },
      element("img", { src: `${path}/${finding.thumbnail}`, alt: "", loading: "lazy" }),
      `#${finding.track}: ${clock(finding.first_time)} to ${clock(finding.last_time)}\nPeak score ${finding.peak_score.toFixed(2)}`,
    );
  $("video-name").textContent = name;
  $("unseen").textContent = unseen(summary);
  $("video-verdict").textContent = `${counted(summary.polyps.length, "finding")} in ${clock(summary.seconds)}`;
  $("player").src = `${path}/overlay.mp4`;
  $("timeline").replaceChildren(...timeline(summary));
  $("findings").replaceChildren(...summary.polyps.map(card));
  for (const link of $("video-files").children) {
    Object.assign(link, { href: `${path}/${link.dataset.file}`, download: `${stem(name)}_${link.dataset.file}` });
  }
  $("video").hidden = false;
}

export function closePlayer(job) {
  if (job !== shown) return;
  $("video").hidden = true;
  $("player").removeAttribute("src");
  $("player").load();
}

$("timeline").onclick = (event) => {
  const { left, width } = $("timeline").getBoundingClientRect();
  seek((shown.summary.seconds * (event.clientX - left)) / width);
};
$("player").ontimeupdate = () => $("timeline").style.setProperty("--now", `${(100 * $("player").currentTime) / shown.summary?.seconds}%`);
