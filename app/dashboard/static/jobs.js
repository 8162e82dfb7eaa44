import { remove } from "./api.js";
import { badge, button, h } from "./dom.js";
import { capital, percent } from "./format.js";

const TONES = { succeeded: "ok", failed: "problem", running: "warning" };

export const stateOf = (job) => badge(job.state, TONES[job.state]);

// It is changed in place, so that its button stays under the pointer.
export function progressOf(job) {
  const [stage, bar] = [h("span.quiet"), h("progress", { ariaLabel: "Progress" })];
  const cancel = job.kind !== "scrub" && button(".small", "Cancel", () => remove(`jobs/${job.id}`));
  const element = h(".job", h("", h("b", `${capital(job.kind)} ${job.id} `), stage, bar), cancel);
  element.show = (now) => {
    stage.textContent = `${now.stage}, ${percent(+now.progress.toFixed(2))}`;
    bar.value = now.progress;
  };
  element.show(job);
  return element;
}
