// The files that were dropped or picked, each with its path. What cannot be read has a `problem`.

/** @typedef {{path: string, file?: File, problem?: string}} Chosen */

export const UNREADABLE =
  "The browser cannot read it. Its drive may have been removed, or its name may not be valid text.";

/** @param {string} path */
const isHidden = (path) => path.includes("/.");

const { compare } = new Intl.Collator("en", { numeric: true });
/** @type {(a: Chosen, b: Chosen) => number} */
const byPath = (a, b) => compare(a.path, b.path);

/** @type {(files: FileList | null) => Chosen[]} */
export const picked = (files) =>
  [...(files ?? [])]
    .map((file) => ({ path: file.webkitRelativePath || file.name, file }))
    .filter(({ path }) => !isHidden(path))
    .sort(byPath);

/** @type {(transfer: DataTransfer) => Promise<Chosen[]>} */
export async function dropped({ items }) {
  // Taken at once, since the browser empties the list when the event is over.
  const roots = [...items].map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
  const found = roots.map(async (root) => {
    if (!root || root instanceof File) return root ? [{ path: root.name, file: root }] : [];
    const files = await filesIn(root);
    return files.length ? files : [{ path: root.name, problem: "The folder holds no files." }];
  });
  return (await Promise.all(found)).flat().sort(byPath);
}

/** @type {(entry: FileSystemEntry) => Promise<Chosen[]>} */
async function filesIn(entry) {
  const path = entry.fullPath.replace(/^\//, "") + (entry.name ? "" : "(unreadable name)");
  /** @type {Chosen[]} */
  const found = [];
  try {
    if (entry.isFile) {
      const source = /** @type {FileSystemFileEntry} */ (entry);
      return [{ path, file: await new Promise((...settle) => source.file(...settle)) }];
    }
    const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
    for (;;) {
      /** @type {FileSystemEntry[]} */
      const children = await new Promise((...settle) => reader.readEntries(...settle));
      if (!children.length) return found;
      for (const child of children.filter(({ name }) => !name.startsWith("."))) {
        for (const chosen of await filesIn(child)) found.push(chosen);
      }
    }
  } catch {
    return [...found, { path, problem: UNREADABLE }];
  }
}

/**
 * Why a file cannot be sent, if so. A failed request does not tell that from a lost connection.
 * @param {File} file
 */
export async function problemWith(file) {
  try {
    await (file.size ? file.slice(-1) : file).arrayBuffer();
  } catch {
    return UNREADABLE;
  }
  return file.size ? null : "The file is empty.";
}
