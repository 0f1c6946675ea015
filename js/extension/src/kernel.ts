// Asking a kernel for something. graphlab_widgets/jupyterlab.py answers.
import { type Kernel, KernelMessage } from "@jupyterlab/services";

const ANSWER = "application/vnd.graphlab.answer+json";

// This text never varies: the request travels beside it as data, so a file's name cannot become
// code. The working folder leaves the path, or an onnx.py beside a model would be imported.
const CODE = `import sys
sys.path[:] = filter(None, sys.path)
import graphlab_widgets.jupyterlab
graphlab_widgets.jupyterlab.answer()`;

type Request = { model: string } | { tutorial: string };
type Answer = { result: string } | { problem: string };

/** Rejects with a message for the user. */
export async function ask(kernel: Kernel.IKernelConnection, request: Request): Promise<string> {
  const name = (await kernel.spec)?.display_name ?? kernel.name;
  if ((await kernel.info).language_info.name !== "python") {
    throw new Error(`graphlab needs a Python kernel, which "${name}" is not.`);
  }
  const future = kernel.requestExecute({ code: CODE, store_history: false }, true, {
    graphlab: request,
  });
  const answers: Answer[] = [];
  future.onIOPub = (message) => {
    const answer = KernelMessage.isDisplayDataMsg(message) && message.content.data[ANSWER];
    if (answer) answers.push(answer as Answer);
  };
  const { content } = await future.done;
  const [answer] = answers;
  if (answer && "result" in answer) return answer.result;
  if (answer) throw new Error(answer.problem);
  if (content.status !== "error") throw new Error(`The kernel "${name}" gave no answer.`);
  if (content.ename !== "ModuleNotFoundError") {
    throw new Error(`${content.ename}: ${content.evalue}`);
  }
  throw new Error(
    `graphlab is not installed for the kernel "${name}" (${content.evalue}). Choose another ` +
      `kernel, or run this in graphlab's checkout with that kernel's Python:\n\n` +
      `python -m pip install ".[onnx,tensorflow]"`,
  );
}
