// What the three pages share: elements, messages, keys and the way that times are written.

export const $ = (id) => document.getElementById(id);
export const counted = (count, noun) => `${count || "No"} ${noun}${count === 1 ? "" : "s"}`;
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// As in the reports: 83.27 is "1:23.3".
export function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

// Strings become text nodes, never markup.
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// A message stays until it is dismissed.
export function complain(error) {
  if (error.name === "AbortError") return;
  if (!$("errors").children.length) {
    const dismiss = element("button", { onclick: () => $("errors").replaceChildren() }, "Dismiss");
    $("errors").append(element("ul", { tabIndex: 0 }), dismiss);
  }
  const list = $("errors").firstChild;
  if (list.lastChild?.textContent !== error.message) list.append(element("li", {}, error.message));
}

// Further presses do nothing until `work` has ended.
export function onPress(button, work) {
  button.onclick = async () => {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    try {
      await work();
    } catch (error) {
      complain(error);
    }
    button.ariaBusy = null;
  };
}

// Each key presses the button in `scope` that lists it in aria-keyshortcuts. Fields and players keep their own keys.
export function useShortcuts(scope) {
  addEventListener("keydown", (event) => {
    const dialog = [...document.querySelectorAll("dialog[open]")].at(-1);
    if ((dialog && dialog !== scope) || event.defaultPrevented || event.altKey) return;
    const ownsKey = event.key.length === 1 ? "textarea" : "textarea, select, input, video";
    // The focus lingers for a moment in a player that has been hidden.
    if (event.target.closest(ownsKey)?.checkVisibility()) return;
    const key = `${event.ctrlKey || event.metaKey ? "control+" : ""}${event.key.toLowerCase()}`;
    const button = [...scope.querySelectorAll("[aria-keyshortcuts]")].find(
      (each) => each.checkVisibility() && each.ariaKeyShortcuts.toLowerCase().split(" ").includes(key),
    );
    if (!button) return;
    event.preventDefault();
    if (!event.repeat || "repeats" in button.dataset) button.click();
  });
}

export function warnBeforeLeaving(hasUnsavedWork) {
  addEventListener("beforeunload", (event) => hasUnsavedWork() && event.preventDefault());
}

// The second half of a double click would act on whatever the first half brought up.
function ignoreSecondClick(event) {
  if (event.detail > 1 && event.target.closest("button:not([data-repeats]), a")) {
    event.preventDefault();
    event.stopPropagation();
  }
}

// The focus lingers for a moment in a dialog that has closed. A key pressed then is meant for the page.
function passKeyToPage(event) {
  if (!event.target.closest("dialog:not([open])")) return;
  event.preventDefault();
  event.stopPropagation();
  document.body.dispatchEvent(new KeyboardEvent("keydown", event));
}

addEventListener("click", ignoreSecondClick, true);
addEventListener("keydown", passKeyToPage, true);
// A browser would leave the page to show a dropped file.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());
