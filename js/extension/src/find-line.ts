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

/** From 0 to 1: the share of their lines that two texts have in common. */
function likeness(a: string, b: string): number {
  const lines = (text: string) => text.split("\n").flatMap((line) => line.trim() || []);
  const [ours, theirs] = [new Set(lines(a)), new Set(lines(b))];
  const shared = [...ours].filter((line) => theirs.has(line)).length;
  return shared / (ours.size + theirs.size - shared || 1);
}

/** The line, in the cell that is most like the one that ran. A rerun gives a cell another count,
 * a restart lets two cells have the same one, and other cells may have the same line. */
export function findCell(cells: { text: string; count: number | null }[], place: Place) {
  const holders = cells.filter(({ text }) => place.code && findLine(text, place) !== undefined);
  const scores = cells.map((cell) => {
    // A saved graph has only the line.
    const isOnlyHolder = holders.length === 1 && holders[0] === cell;
    const like = place.cellText ? likeness(cell.text, place.cellText) : isOnlyHolder ? 0.6 : 0;
    return like + (cell.count === place.cell ? 0.5 : 0);
  });
  const best = Math.max(...scores);
  const cell = scores.indexOf(best);
  const line = best >= 0.4 ? findLine(cells[cell]?.text ?? "", place) : undefined;
  return line === undefined ? undefined : { cell, line };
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
