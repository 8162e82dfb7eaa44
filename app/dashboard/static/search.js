import { get } from "./api.js";
import { fill, h, latestOnly, quiet, toast } from "./dom.js";
import { glance, titleOf } from "./format.js";

const TYPING_MILLISECONDS = 200;

// A box, and what it finds. `draw` makes the control for a match out of its id and its content.
export function search(of, draw, { browse = false } = {}) {
  const found = h("ul.matches");
  const look = latestOnly(
    (q) => (q || browse ? get("search", { of, q, limit: 8 }) : {}),
    ({ matches }) => fill(found, matches?.length === 0 ? h("li", quiet(`No ${of} match.`)) : matches?.map((match) => {
      const title = titleOf(match.id, match.attributes);
      return h("li", draw(match, [h("b", title), h("small", title === match.id ? glance(match.attributes) : match.id)]));
    })),
  );
  const refresh = () => look(box.value).catch((error) => toast(error.message, "problem"));
  let timer;
  const box = h("input", {
    type: "search",
    maxLength: 256,
    ariaLabel: `Find ${of}`,
    placeholder: `Find ${of} by id or attribute`,
    oninput() {
      clearTimeout(timer);
      timer = setTimeout(refresh, TYPING_MILLISECONDS);
    },
  });
  refresh();
  return h(".search", box, found);
}
