// A Python editor, in JupyterLab's colours.
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { pythonLanguage } from "@codemirror/lang-python";
import {
  bracketMatching,
  HighlightStyle,
  indentOnInput,
  indentUnit,
  syntaxHighlighting,
} from "@codemirror/language";
import { EditorView, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";

const colour = (name: string, fallback: string) =>
  `var(--jp-mirror-editor-${name}-color, ${fallback})`;

const highlighting = HighlightStyle.define([
  { tag: tags.keyword, color: colour("keyword", "#008000"), fontWeight: "bold" },
  { tag: [tags.number, tags.bool, tags.null], color: colour("number", "#080") },
  { tag: tags.string, color: colour("string", "#ba2121") },
  { tag: tags.comment, color: colour("comment", "#408080"), fontStyle: "italic" },
  { tag: tags.operator, color: colour("operator", "#a2f") },
  { tag: tags.propertyName, color: colour("property", "#05a") },
  { tag: tags.function(tags.definition(tags.variableName)), color: colour("def", "#00f") },
]);

export function createEditor(
  parent: HTMLElement,
  code: string,
  onApply: () => void,
  onEdit: () => void,
): EditorView {
  const run = () => {
    onApply();
    return true;
  };
  const applyKeys = ["Shift-Enter", "Mod-Enter"].map((key) => ({ key, run }));
  return new EditorView({
    parent,
    doc: code,
    extensions: [
      keymap.of([...applyKeys, indentWithTab, ...defaultKeymap, ...historyKeymap]),
      history(),
      EditorView.updateListener.of(({ docChanged }) => docChanged && onEdit()),
      lineNumbers(),
      pythonLanguage,
      indentUnit.of("    "),
      indentOnInput(),
      bracketMatching(),
      syntaxHighlighting(highlighting),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": "Rule code" }),
    ],
  });
}
