// Predict mode. It asks about the step to come, so no view has the answer yet.

import { changeDetector } from "../common/changes";
import { button, html, setClasses, setText } from "../common/dom";
import { shortened } from "../common/text";
import type { Question, Source, State } from "../source/data";
import type { Moment } from "../source/timeline";
import { mark, readNumber } from "./grading";

export class Quiz {
  private readonly lead = html("span");
  private readonly asked = html("b");
  private readonly box = html("input", { type: "text", "aria-label": "Your answer" });
  private readonly verdict = html("p", { role: "status", "aria-label": "Mark" });
  private readonly form: HTMLElement;
  private readonly onward: HTMLElement;
  readonly element: HTMLElement;
  private readonly changed = changeDetector();
  private readonly numbersChanged = changeDetector();
  private left: Question[] = [];
  private wasOn = false;
  /** The position to which an answer has moved, where its mark stays on show. */
  private marked = -1;

  constructor(private readonly source: Source) {
    this.box.autocomplete = "off";
    this.box.addEventListener("keydown", ({ key }) => key === "Enter" && this.check());
    const buttons = [
      button("Check", () => this.check()),
      button("Show me", () => this.next(false)),
    ];
    this.form = html("span", this.asked, " ", this.box, " ", ...buttons);
    this.onward = button("Next question", () => source.seek(this.nextAsked() ?? 0));
    const row = html("p", this.lead, this.form, this.onward);
    this.element = html("div.gl-quiz", row, this.verdict);
  }

  paint(state: State, moment: Moment): void {
    const { predict, explanations, structure, numbers } = state;
    const { position } = moment;
    this.element.hidden = !predict;
    // The explorer opens at the last step, where there is nothing left to predict.
    const begins = predict && !this.wasOn && position >= numbers.steps.length;
    this.wasOn = predict;
    if (begins) this.source.seek(numbers.forwardSteps);
    if (!predict || !this.changed(explanations, position)) return;
    this.left = [...(explanations.questions[position - explanations.first] ?? [])];
    if (this.numbersChanged(numbers) || position !== this.marked) setText(this.verdict, "");
    const next = this.nextAsked();
    const name = shortened(structure.nodes[numbers.steps[position]?.node ?? -1]?.name ?? "");
    const seed = position === numbers.forwardSteps ? "The loss's own gradient is 1. " : "";
    let lead = `${seed}Next, ${name} sends its gradient back. `;
    if (!this.left.length) {
      lead = next === undefined ? "There is no further gradient to predict. " : "";
    }
    setText(this.lead, lead);
    this.onward.hidden = this.left.length > 0 || next === undefined;
    this.ask();
  }

  private nextAsked(from = this.source.state().position): number | undefined {
    const { first, questions } = this.source.state().explanations;
    const found = questions.findIndex((some, i) => first + i >= from && some.length);
    return found < 0 ? undefined : first + found;
  }

  private ask(): void {
    const [question] = this.left;
    this.form.hidden = !question;
    this.box.value = "";
    const { loss } = this.source.state().structure;
    setText(this.asked, question ? `∂${shortened(loss)}/∂${question.of} becomes` : "");
  }

  private check(): void {
    const [question] = this.left;
    if (!question) return;
    const given = readNumber(this.box.value);
    const hint = typeof given === "string" ? given : mark(given, question);
    if (hint === null) this.next(true);
    else this.say(typeof given === "string" ? hint : `✕ ${hint}`, false);
  }

  private next(right: boolean): void {
    const question = this.left.shift();
    this.say(`${right ? "✓ Right: " : ""}${question?.of} has ∇ ${question?.text}.`, right);
    if (!this.left.length) {
      const after = this.source.state().position + 1;
      this.marked = this.nextAsked(after) ?? after;
      this.source.seek(this.marked);
    } else this.ask();
    this.box.focus();
  }

  private say(text: string, right: boolean): void {
    setText(this.verdict, text);
    setClasses(this.verdict, right && "gl-passed");
  }
}
