// Reading a student's answer as a number, and marking it. It is never run as code.
import type { Question } from "../source/data";

/** The numbers on screen have three digits, and an answer worked from them may have two. */
const TOLERANCE = 0.02;
const DECIMAL = /^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i;

/** The number, or why the text is none. */
export function readNumber(typed: string): number | string {
  const text = typed.normalize("NFKC").replace(/[−–]/g, "-").replace(/⁄/g, "/");
  const parts = text.split("/").map((part) => part.trim().replace(/^([+-])\s+/, "$1"));
  if (parts.length > 2 || !parts.every((part) => DECIMAL.test(part))) {
    return "Type a number, such as 0.25, −1/4 or 2e−3.";
  }
  const unclear = parts.find((part) => /^[+-]?[1-9]\d{0,2},\d{3}$/.test(part));
  if (unclear) return `Is that ${unclear.replace(",", "")} or ${unclear.replace(",", ".")}?`;
  const [top = 0, bottom = 1] = parts.map((part) => Number(part.replace(",", ".")));
  return bottom === 0 ? "That divides by zero." : top / bottom;
}

/** Null if it is right; else a hint. */
export function mark(given: number, question: Question): string | null {
  const { answer, earlier, parts, upstream, fromDigits } = question;
  // Where parts cancel, their rounding is what counts.
  const scale = parts.reduce((sum, part) => sum + Math.abs(part), Math.abs(earlier));
  const near = (to: number, size = Math.abs(to)) =>
    Math.abs(given - to) <= TOLERANCE * Math.max(Math.abs(to), size / 10);
  // 1 − 0.993 has only one digit left, so the numbers on screen can lead some way off.
  const agrees = (to: number) => near(to, scale) || (given - to) * (given - answer) < 0;
  if ([answer, ...fromDigits].some(agrees)) return null;
  const sent = parts.reduce((sum, part) => sum + part, 0);
  if (earlier && near(sent)) {
    return "That is this step's part. Another path has already sent one: add the two.";
  }
  if (parts.length > 1 && parts.some((part) => near(part) || near(earlier + part))) {
    return "This tensor enters the node more than once, and each path sends a part: add them.";
  }
  if (near(-answer) || (earlier && near(earlier - sent))) return "Check the sign.";
  if (upstream && (near(sent / upstream) || near(earlier + sent / upstream))) {
    return "That is the local derivative. Multiply it by the upstream gradient.";
  }
  if (upstream && near(upstream)) {
    return "That is the upstream gradient. Multiply it by this node's local derivative.";
  }
  return "Not yet. It is the upstream gradient × the local derivative, plus what has arrived already.";
}
