// Asking for the server's token, which is then traded for a cookie.

import { element } from "./page.js";

let asking = null;

async function problemWith(token) {
  if (!token) return "Enter the token.";
  const wrong = "That is not this server's token.";
  if (/[^\x20-\xff]/.test(token)) return wrong; // a header cannot hold it
  const reply = await fetch("/api/session", { method: "POST", headers: { Authorization: `Bearer ${token}` } }).catch(() => null);
  if (reply?.ok) return "";
  return reply?.status === 401 ? wrong : "The polypseg server does not answer.";
}

function ask(done) {
  const field = element("input", { id: "token", type: "password", autocomplete: "off" });
  const problem = element("p", { id: "token-problem", className: "problem", role: "alert" });
  field.setAttribute("aria-describedby", problem.id);
  const label = element("label", { className: "stack" }, "This server needs its token", field);
  const form = element("form", { className: "stack" }, label, problem, element("button", { className: "primary" }, "Sign in"));
  const dialog = element("dialog", { className: "card", onclose: () => asking && dialog.showModal() }, form);
  form.onsubmit = async (event) => {
    event.preventDefault();
    problem.textContent = await problemWith(field.value.trim());
    field.ariaInvalid = Boolean(problem.textContent);
    if (problem.textContent) return field.select();
    asking = null;
    dialog.close();
    dialog.remove();
    done();
  };
  document.body.append(dialog);
  dialog.showModal();
}

// Calls that are refused at the same time share one form.
export const signIn = () => (asking ??= new Promise(ask));
