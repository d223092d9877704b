// Files from a drop or a picker, each under a name of its own.

const taken = new Set();

export const stem = (name) => name.replace(/(.)\.[^.]*$/, "$1");
export const isVideo = (file) => file.type.startsWith("video/") || /\.(mkv|wmv|avi|m2ts|mts|ts|mxf|vob|m2v)$/i.test(file.name);
const isClutter = (path) => /(^|\/)(\.|__MACOSX\/|(Thumbs\.db|desktop\.ini)$)/i.test(path);

// A name is also that of the downloads, so a folder becomes a prefix.
function uniqueName(path) {
  const flat = path.replaceAll("/", "_");
  let name = flat;
  for (let copy = 2; taken.has(name.toLowerCase()); copy++) name = `${stem(flat)} (${copy})${flat.slice(stem(flat).length)}`;
  taken.add(name.toLowerCase());
  return name;
}

export const reserveName = (name) => taken.add(name.toLowerCase());
export const releaseName = (name) => taken.delete(name.toLowerCase());

function named(found) {
  return found
    .filter(({ path }) => !(path.includes("/") && isClutter(path)))
    .sort((a, b) => a.path.localeCompare(b.path, undefined, { numeric: true }))
    .map(({ file, path }) => ({ file, name: uniqueName(path) }));
}

async function filesBelow(entry) {
  if (entry.isFile) return [{ file: await new Promise((done, fail) => entry.file(done, fail)), path: entry.fullPath.slice(1) }];
  const [reader, found] = [entry.createReader(), []];
  // Each call gives only some of a folder's entries.
  for (let some; (some = await new Promise((done, fail) => reader.readEntries(done, fail))).length; ) {
    for (const each of some) found.push(...(await filesBelow(each)));
  }
  return found;
}

export const pickedFiles = (files) => named([...files].map((file) => ({ file, path: file.webkitRelativePath || file.name })));

export async function droppedFiles(transfer) {
  const reading = [...transfer.items]
    .filter((item) => item.kind === "file")
    .map((item) => {
      const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
      return entry?.isDirectory ? filesBelow(entry) : [{ file, path: file.name }];
    });
  return named((await Promise.all(reading)).flat());
}
