// Calls to the server. A failure becomes an Error with the server's own explanation, and its `status` if it answered.

import { signIn } from "./sign_in.js";

export async function call(path, query = {}, options = {}) {
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The polypseg server does not answer.");
  });
  if (response.ok) return response;
  if (response.status === 401) return signIn().then(() => call(path, query, options));
  const { detail } = await response.json().catch(() => ({}));
  const message = typeof detail === "string" ? detail : `The server answered ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

export const ask = async (path, query, options) => (await call(path, query, options)).json();

// Each of `named` has a `file` and the `name` to send it under.
export function form(named) {
  const body = new FormData();
  for (const { file, name } of named) body.append("file", file, name);
  return body;
}

// Whether the same call may succeed a moment later. A proxy answers 502 to 504 for a server that is away.
export const mayPass = (error) => error.name !== "AbortError" && [undefined, 429, 502, 503, 504].includes(error.status);
