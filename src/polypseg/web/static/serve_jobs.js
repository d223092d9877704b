// The list of videos. The browser remembers each job's id, and a job goes only when the user says so.

import { ask, call, form, mayPass } from "./api.js";
import { $, counted, element, onPress, pause, warnBeforeLeaving } from "./page.js";
import { releaseName, reserveName } from "./serve_files.js";
import { closePlayer, openPlayer } from "./serve_player.js";

const POLL_MS = 300;
const RETRY_MS = 1000;
// Asking for a finished job keeps it from expiring.
const KEEP_MS = 15_000;
const STORED = "polypseg job ";
const unsent = new Set();
// One video at a time, since the server's queue is short.
let turn = Promise.resolve();

const randomId = () => [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

class Job {
  constructor(id, name) {
    Object.assign(this, { id, name, path: `/api/jobs/${id}`, removed: new AbortController() });
    this.title = element("strong", {}, name);
    this.text = element("span", { role: "status" });
    this.bar = element("progress", { ariaLabel: "Progress" });
    this.showButton = element("button", { hidden: true, onclick: () => openPlayer(this) }, "Show");
    this.removeButton = element("button", {}, "Cancel");
    onPress(this.removeButton, () => this.remove());
    this.row = element("li", { className: "card row" }, this.title, this.text, this.bar, this.showButton, this.removeButton);
    $("jobs").append(this.row);
  }

  async send(file, model) {
    const { signal } = this.removed;
    while (!signal.aborted) {
      this.say("Sending");
      localStorage.setItem(STORED + this.id, Date.now());
      try {
        return await call("/api/jobs", { model, key: this.id }, { method: "POST", body: form([{ file, name: this.name }]), signal });
      } catch (error) {
        if (error.status !== 429) throw error;
        this.say("The server is busy. Waiting");
        await pause(5 * RETRY_MS);
      }
    }
  }

  // Null once the server no longer has the job. Any other failure is tried again.
  async read() {
    for (; ; await pause(RETRY_MS)) {
      try {
        return await ask(this.path, {}, { signal: this.removed.signal });
      } catch (error) {
        if (error.status === 404 || this.removed.signal.aborted) return null;
        this.say(`${error.message} Trying again`);
      }
    }
  }

  async follow() {
    let job = await this.read();
    if (job) reserveName((this.title.textContent = this.name = job.name));
    for (; job?.state === "queued" || job?.state === "running"; job = await this.read()) {
      this.say(job.state === "queued" ? "Waiting for other videos" : `Frame ${job.frames}`, job.progress);
      await pause(POLL_MS);
    }
    if (job?.state !== "done") return this.end(job ? (job.error ?? "It could not be processed.") : undefined);
    this.summary = job.summary;
    openPlayer(this);
    this.keep();
  }

  async keep() {
    do {
      this.end(`${this.summary.complete ? "" : "Incomplete. "}${counted(this.summary.polyps.length, "finding")}`);
      await pause(KEEP_MS);
    } while (await this.read());
    this.summary = null;
    closePlayer(this);
    this.end();
  }

  say(text, share) {
    this.text.textContent = text;
    if (share == null) this.bar.removeAttribute("value");
    else this.bar.value = share;
  }

  end(text = "The results have expired, or the server was restarted. Add the video again.") {
    this.say(text);
    this.text.className = this.summary ? "" : "problem";
    this.bar.hidden = true;
    this.showButton.hidden = !this.summary;
    this.removeButton.textContent = "Remove";
    if (!this.summary) localStorage.removeItem(STORED + this.id);
  }

  async remove() {
    if (this.summary && !confirm(`Delete the results of ${this.name}?`)) return;
    // Told first, the server also refuses an upload that is just ending.
    await call(this.path, {}, { method: "DELETE" }).catch((error) => {
      if (error.status !== 404 && !(mayPass(error) && !localStorage.getItem(STORED + this.id))) throw error;
    });
    this.removed.abort();
    unsent.delete(this);
    localStorage.removeItem(STORED + this.id);
    releaseName(this.name);
    closePlayer(this);
    this.row.remove();
  }
}

export function addVideo({ file, name }) {
  const [job, model] = [new Job(randomId(), name), $("model").value];
  job.say("Waiting for other videos");
  unsent.add(job);
  turn = turn
    .then(() => job.send(file, model).finally(() => unsent.delete(job)))
    .then(() => job.follow(), (error) => job.end(error.message));
}

export function findEarlierJobs() {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(STORED));
  for (const key of keys.sort((a, b) => localStorage[a] - localStorage[b])) new Job(key.slice(STORED.length), "An earlier video").follow();
}

warnBeforeLeaving(() => unsent.size);
