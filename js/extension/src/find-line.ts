// Finding a line again in text that may have been edited since it ran. Lines count from 0 here.
import type { Place } from "../../src/common/host";

/** The nearest line that reads as it did. Where its text is not known, its number decides. */
export function findLine(text: string, { line, code }: Place): number | undefined {
  const lines = text.split("\n");
  if (!code) return line <= lines.length ? line - 1 : undefined;
  const distance = (index: number) => Math.abs(index - (line - 1));
  return [...lines.keys()]
    .filter((index) => lines[index]?.trim() === code)
    .sort((a, b) => distance(a) - distance(b))[0];
}

/** The cell of that run if it still has the line, or else a cell that has. A rerun renumbers it. */
export function findCell(cells: { text: string; count: number | null }[], place: Place) {
  const found = cells.flatMap(({ text, count }, cell) => {
    const [line, ran] = [findLine(text, place), count === place.cell];
    if (line === undefined || !(ran || place.code)) return [];
    return { cell, line, doubt: ran ? -1 : Math.abs(line - (place.line - 1)) };
  });
  return found.sort((a, b) => a.doubt - b.doubt)[0];
}

/** A kernel's absolute path as the server's relative one, if it is under the server's root. */
export function pathUnder(rootUri: string, file: string): string | undefined {
  if (!rootUri.startsWith("file://")) return;
  const parts = (path: string) => path.split(/[/\\]/).filter(Boolean);
  const [root, path] = [parts(decodeURIComponent(rootUri.slice("file://".length))), parts(file)];
  const isDrive = (part: string) => /^[a-z]:$/i.test(part);
  const same = (a: string, b = "") => (isDrive(a) ? a.toLowerCase() === b.toLowerCase() : a === b);
  const inside = path.length > root.length && root.every((part, i) => same(part, path[i]));
  return inside && !path.includes("..") ? path.slice(root.length).join("/") : undefined;
}
