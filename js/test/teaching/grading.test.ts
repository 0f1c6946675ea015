import { expect, test } from "vitest";
import { dragged } from "../../src/teaching/dragging";
import { mark, readNumber } from "../../src/teaching/grading";

const plain = { of: "x", text: "", fromDigits: [] };

test("what the digits on screen give is right", () => {
  const question = { ...plain, answer: 0.0133, earlier: 0, parts: [0.0133], upstream: 2 };
  const right = (given: number) => mark(given, { ...question, fromDigits: [0.0139] }) === null;
  expect([0.0133, 0.0136, 0.0139, 0.014].map(right)).not.toContain(false);
  expect([0.0128, 0.0145, 0.00695].map(right)).not.toContain(true);
});

test("a number is read as people type it", () => {
  for (const text of [
    "0.25",
    "1/4",
    "0,25",
    " .25 ",
    "2.5e-1",
    "0,250",
    "¼",
    "+1 / 4",
    "０.２５",
  ]) {
    expect(readNumber(text), text).toBe(0.25);
  }
  for (const text of ["−.25", "-1/4", "– 0,25", "1/−4"]) expect(readNumber(text), text).toBe(-0.25);
});

test("anything else is refused with a reason", () => {
  for (const text of ["", "1+1", "alert(1)", "0x10", "1/2/3", "1.2.3", "Infinity", "1 2"]) {
    expect(readNumber(text), text).toContain("Type a number");
  }
  expect(readNumber("1,462")).toBe("Is that 1462 or 1.462?");
  expect(readNumber("1/0")).toContain("zero");
});

test("common slips get their own hints", () => {
  // 5 has arrived; the upstream gradient is 2 and the local derivative 3.
  const question = { ...plain, answer: 11, earlier: 5, parts: [6], upstream: 2 };
  expect([11, 11.1].map((given) => mark(given, question))).toEqual([null, null]);
  expect(mark(11.5, question)).toContain("Not yet");
  expect(mark(6, question)).toContain("Another path");
  expect(mark(-11, question)).toContain("sign");
  expect(mark(3, question)).toContain("by the upstream gradient");
  expect(mark(2, question)).toContain("by this node's local derivative");
  expect(mark(3, { ...question, answer: 6, earlier: 0, parts: [3, 3] })).toContain(
    "more than once",
  );
});

test("the tolerance is relative, also for a vanishing gradient", () => {
  const tiny = { ...plain, answer: 2e-9, earlier: 0, parts: [2e-9], upstream: null };
  expect([mark(2.01e-9, tiny), mark(0, tiny) === null]).toEqual([null, false]);
  expect(mark(0, { ...tiny, answer: 0, parts: [0] })).toBeNull();
});

test("a drag moves a number by round steps of its own size", () => {
  expect([dragged(2, 50), dragged(0, -1), dragged(731, 5)]).toEqual([3, -0.02, 741]);
});
