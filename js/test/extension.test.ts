import { expect, test } from "vitest";
import { findCell, findLine, pathUnder } from "../extension/src/find-line";

const place = { where: "", file: "", code: "y = x", line: 2, cell: 5, cellText: "" };

test("a line that has moved is found again, and one that has gone is not", () => {
  expect(findLine("a\n  y = x\nb", place)).toBe(1);
  expect(findLine("a\nb\ny = x\nc\ny = x", place)).toBe(2);
  expect(findLine("a\ny = 2 * x", place)).toBeUndefined();
  expect(findLine("a\nb", { ...place, code: "" })).toBe(1);
  expect(findLine("a", { ...place, code: "" })).toBeUndefined();
});

test("a line is looked for in its own cell, though others have the same one", () => {
  const ran = { ...place, cellText: "def f(x):\n  y = x\n  return y" };
  const twin = { text: "def g(x):\n  y = x\n  return -y", count: 1 };
  const own = { text: `\n${ran.cellText}`, count: 5 };
  expect(findCell([twin, own], ran)).toEqual({ cell: 1, line: 2 });
  expect(findCell([twin, { ...own, count: 9 }], ran)).toMatchObject({ cell: 1 });
  expect(findCell([{ ...twin, count: 5 }, own], ran)).toMatchObject({ cell: 1 });
  const edited = { text: "def f(x):\n  y = 2 * x\n  return y", count: 9 };
  expect(findCell([twin, edited], ran)).toBeUndefined();
  expect(findCell([twin], ran)).toBeUndefined();
});

test("a saved graph's line is found by its count, or where only one cell has it", () => {
  const twin = { text: "a\ny = x", count: 1 };
  expect(findCell([twin, { text: "\n\na\ny = x", count: 5 }], place)).toMatchObject({ cell: 1 });
  expect(findCell([{ text: "a\nb", count: 5 }, twin], place)).toMatchObject({ cell: 1, line: 1 });
  expect(findCell([twin, twin], place)).toBeUndefined();
  expect(findCell([twin], { ...place, code: "" })).toBeUndefined();
});

test("only a file under the server's root has a path", () => {
  expect(pathUnder("file:///a/my%20work", "/a/my work/b/c.py")).toBe("b/c.py");
  expect(pathUnder("file:///c:/a", "C:\\a\\b.py")).toBe("b.py");
  for (const file of ["/a/workshop/c.py", "/a/work/../c.py", "/a/work", "<string>"]) {
    expect(pathUnder("file:///a/work", file)).toBeUndefined();
  }
  expect(pathUnder("", "/a/b.py")).toBeUndefined();
});
