// Items in a list, and the controls that shape one.

import { call, get } from "./api.js";
import { card, field, fill, form, h, latestOnly, link, quiet, select, toast } from "./dom.js";
import { glance, titleOf } from "./format.js";

const SOURCES = {
  popular: "Nothing is known of this taste, or there is no model, so these are popular now.",
  attributes: "From the user's attributes, as they have no history.",
};

const named = ({ item, attributes }) =>
  h("a", { href: link("explore", { item }), title: item }, titleOf(item, attributes));

export const entry = (row, ...aside) =>
  h("li",
    h("", named(row), h("small", glance(row.attributes)),
      row.because?.length > 0 && h("small.because", "Because of ", row.because.slice(0, 2).map((each, at) => [at > 0 && " and ", named(each)]))),
    h(".side", aside));

export const predicted = (row) => h("span.quiet", { title: "Predicted rating" }, `≈ ${row.predicted_rating.toFixed(1)}`);

// `ask` gets the controls, and gives a list. `aside` makes what stands beside each item.
export async function controlledList(title, ask, aside) {
  const shown = h("");
  const { scenarios } = await get("scenarios");
  let controls = {};
  const refresh = latestOnly(
    () => ask({ ...controls, attributes: true }),
    ({ items, source }) => fill(shown,
      SOURCES[source] && quiet(SOURCES[source]),
      items.length ? h("ol.entries", items.map((row) => entry(row, aside(row)))) : quiet("No item is left to list.")),
  );
  const text = (name, placeholder) => h("input.code", { name, placeholder, spellcheck: false, autocapitalize: "off" });
  const given = () => Object.fromEntries([...new FormData(shaping)].filter(([, value]) => value));

  async function apply() {
    const before = controls;
    controls = given();
    await refresh().catch((error) => {
      controls = before;
      throw error;
    });
  }

  async function save({ name }) {
    const { scenario, ...own } = given();
    if (scenario) throw new Error("Choose no scenario to save these controls as one.");
    const isTaken = (await get("scenarios")).scenarios.some((each) => each.name === name);
    if (isTaken && !confirm(`Replace the scenario ${name}?`)) return;
    await call("PUT", `scenarios/${encodeURIComponent(name)}`, { body: own });
    if (!isTaken) chooser.append(h("option", name));
    toast(`Saved. Apps ask for it with ?scenario=${name}`);
  }

  const chooser = select("scenario", [["", "None"], ...scenarios.map(({ name }) => name)]);
  const shaping = form(".fields", apply,
    field("Filter", text("filter", 'genre == "Drama" and year >= 1990')),
    field("Boost", text("boost", "2 if year >= 2015")),
    field("Scenario", chooser),
    h("button.primary", "Apply"));
  const saving = form(".inline", save,
    h("input", { name: "name", required: true, ariaLabel: "Scenario's name", placeholder: "home-page" }),
    h("button", "Save as scenario"));
  await refresh();
  return { list: card(title, shown), controls: card("Try a filter or a boost", shaping, saving), refresh };
}
