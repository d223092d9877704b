// What both views share: elements, messages, and the one task that can be cancelled.

export const $ = (id) => document.getElementById(id);
export const counted = (count, noun) => `${count || "No"} ${noun}${count === 1 ? "" : "s"}`;

// Strings become text nodes, never markup.
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function complain(error) {
  if (error.name !== "AbortError") $("errors").append(element("li", {}, error.message));
}

export function showProgress(text, share) {
  $("busy-text").textContent = text;
  if (share == null) $("progress").removeAttribute("value");
  else $("progress").value = share;
}

let running = null;
$("cancel").onclick = () => running?.abort();

// Starting a task cancels the one before it.
export async function task(work) {
  running?.abort();
  const mine = (running = new AbortController());
  $("errors").replaceChildren();
  showProgress("Working…");
  $("busy").hidden = false;
  await work(mine.signal).catch(complain);
  if (running === mine) $("busy").hidden = true;
}
