// Calls to the server. A failure becomes an Error with the server's own explanation.

export async function call(path, options = {}) {
  const response = await fetch(path, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The polypseg server does not answer.");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  const message = typeof detail === "string" ? detail : `The server answered ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

export function upload(path, files, query, signal) {
  const body = new FormData();
  for (const file of files) body.append("file", file);
  return call(`${path}?${new URLSearchParams(query)}`, { method: "POST", body, signal });
}
