// The video view.

import { call, upload } from "./api.js";
import { $, complain, counted, element, showProgress } from "./page.js";

const POLL_MS = 300;
let jobPath = null;
let seconds = 1;

const clock = (time) => `${Math.floor(time / 60)}:${(time % 60).toFixed(1).padStart(4, "0")}`;
const discard = (path) => fetch(path, { method: "DELETE", keepalive: true }).catch(() => {});

// Deletes the job, and with it the server's copy of the video.
export function closeVideo() {
  $("video").hidden = true;
  $("player").removeAttribute("src");
  $("player").load();
  if (jobPath) discard(jobPath);
  jobPath = null;
}

export async function showVideo(file, model, signal) {
  showProgress(`Sending ${file.name}`);
  let job = await (await upload("/api/jobs", [file], { model }, signal)).json();
  const path = (jobPath = `/api/jobs/${job.id}`);
  try {
    while (job.state === "queued" || job.state === "running") {
      showProgress(job.state === "queued" ? "Waiting for other videos" : `${file.name}: frame ${job.frames}`, job.progress);
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      job = await (await call(path, { signal })).json();
    }
    if (job.state === "failed") throw new Error(job.error ?? `${file.name} could not be processed.`);
  } catch (error) {
    discard(path);
    throw error;
  }
  if (job.error) complain(new Error(`${job.error} The part that could be read is shown.`));
  present(job.summary, file.name, path);
}

function present(summary, name, path) {
  seconds = summary.seconds;
  $("video-name").textContent = name;
  $("video-verdict").textContent = `${counted(summary.polyps.length, "finding")} in ${clock(seconds)}`;
  $("player").src = `${path}/overlay.mp4`;
  for (const link of $("video-files").children) link.href = `${path}/${link.dataset.file}`;

  const span = (start, end) => `left: ${(100 * start) / seconds}%; width: ${(100 * (end - start)) / seconds}%;`;
  const blanks = summary.blank.map((times) => element("div", { className: "blank", title: "Blank", style: span(...times) }));
  const lanes = Math.min(summary.polyps.length, 5);
  const bars = summary.polyps.map((finding, index) => {
    const title = `Finding ${finding.track} at ${clock(finding.first_time)}`;
    const style = `${span(finding.first_time, finding.last_time)} top: ${6 + (90 / lanes) * (index % lanes)}%; height: ${90 / lanes - 4}%;`;
    const onclick = (event) => {
      event.stopPropagation();
      seek(finding.first_time);
    };
    return element("button", { title, ariaLabel: title, style, onclick });
  });
  $("timeline").replaceChildren(...blanks, ...bars);

  const cards = summary.polyps.map((finding) =>
    element(
      "button",
      { onclick: () => seek(finding.best_time) },
      element("img", { src: `${path}/${finding.thumbnail}`, alt: "", loading: "lazy" }),
      `#${finding.track}: ${clock(finding.first_time)} to ${clock(finding.last_time)}\nPeak score ${finding.peak_score.toFixed(2)}`,
    ),
  );
  $("findings").replaceChildren(...cards);
  $("video").hidden = false;
}

function seek(time) {
  // A touch later, so that rounding cannot land on the frame before.
  $("player").currentTime = time + 0.001;
}

$("timeline").onclick = (event) => {
  const { left, width } = $("timeline").getBoundingClientRect();
  seek((seconds * (event.clientX - left)) / width);
};
$("player").ontimeupdate = () => $("timeline").style.setProperty("--now", `${(100 * $("player").currentTime) / seconds}%`);
addEventListener("pagehide", closeVideo);
