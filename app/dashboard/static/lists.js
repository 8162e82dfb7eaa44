// Items in a list, and the controls that shape one.

import { call, get, inPath } from "./api.js";
import { button, card, field, fill, form, h, latestOnly, link, quiet, toast } from "./dom.js";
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
  let scenarios;
  let controls = {};
  let unseen = {}; // a scenario's controls that the form has no field for
  const refresh = latestOnly(
    () => ask({ ...controls, attributes: true }),
    ({ items, source }) => fill(shown,
      SOURCES[source] && quiet(SOURCES[source]),
      items.length ? h("ol.entries", items.map((row) => entry(row, aside(row)))) : quiet("No item is left to list.")),
  );
  const text = (name, placeholder) => h("input.code", { name, placeholder, spellcheck: false, autocapitalize: "off" });

  function given() {
    const { filter, boost } = Object.fromEntries(new FormData(shaping));
    return { ...unseen, ...(filter && { filter }), boost: [boost, ...(unseen.boost ?? [])].filter(Boolean) };
  }

  async function apply() {
    const before = controls;
    controls = given();
    await refresh().catch((error) => {
      controls = before;
      throw error;
    });
  }

  async function save({ name }) {
    if (scenarios.some((each) => each.name === name) && !confirm(`Replace the scenario ${name}?`)) return;
    await call("PUT", `scenarios/${inPath(name)}`, { body: given() });
    await listScenarios(name);
    toast(`Saved. Apps ask for it with ?scenario=${name}`);
  }

  async function forget() {
    const name = chooser.value;
    if (!confirm(`Delete the scenario ${name}? Requests that name it will fail.`)) return;
    await call("DELETE", `scenarios/${inPath(name)}`);
    await listScenarios("");
    await open();
  }

  async function listScenarios(chosen) {
    ({ scenarios } = await get("scenarios"));
    fill(chooser, h("option", { value: "" }, "None"), scenarios.map(({ name }) => h("option", name)));
    forgetting.hidden = !(chooser.value = chosen);
  }

  // Puts the chosen scenario in the form, to try, change and save again.
  async function open() {
    const { name = "", filter = "", boost = [], ...rest } = scenarios.find((each) => each.name === chooser.value) ?? {};
    unseen = { ...rest, ...(boost.length > 1 && { boost: boost.slice(1) }) };
    [shaping.elements.filter.value, shaping.elements.boost.value] = [filter, boost[0] ?? ""];
    forgetting.hidden = !(saving.elements.name.value = name);
    fill(more, Object.keys(unseen).length > 0 && quiet("Also: ", h("code", JSON.stringify(unseen))));
    await apply();
  }

  const chooser = h("select", { onchange: () => open().catch((error) => toast(error.message, "problem")) });
  const [forgetting, more] = [button(".danger", "Delete", forget), h("")];
  const shaping = form(".fields", apply,
    field("Filter", text("filter", 'genres has "Drama"')),
    field("Boost", text("boost", "2 if year >= 2015")),
    field("Scenario", chooser),
    h("button.primary", "Apply"));
  const saving = form(".inline", save,
    h("input", { name: "name", required: true, ariaLabel: "Scenario's name", placeholder: "home-page" }),
    h("button", "Save as scenario"),
    forgetting);
  await Promise.all([listScenarios(""), refresh()]);
  return { list: card(title, shown), controls: card("Try a filter or a boost", shaping, more, saving), refresh };
}
