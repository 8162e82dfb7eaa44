import { get, post, remove } from "../api.js";
import { badge, button, card, field, fill, form, h, quiet, select, table, toast } from "../dom.js";
import { count, date, fixed, percent } from "../format.js";

const SHOWN_AT_ONCE = 3; // Results scan the log, so older ones wait to be asked for.

const rivals = (models) => [
  ["The popular list", { name: "popular", popular: true }],
  ["More diversity", { name: "diverse", controls: { diversity: 0.3 } }],
  ["Exploration", { name: "exploring", controls: { exploration: 0.1 } }],
  ["No learning from clicks", { name: "frozen", settings: { learn_from_clicks: false } }],
  ...models.map(({ version }) => [`Model ${version}`, { name: `model-${version}`, model: version }]),
];

const signed = (value) => `${value > 0 ? "+" : ""}${fixed(value)}`;

const measured = ({ per_list: perList, difference }, isControl) =>
  h("", h("b", fixed(perList)), !isControl && h("small", difference ? `${signed(difference.low)} to ${signed(difference.high)}` : "Too early to say"));

const changes = ({ controls, settings, model, popular }) =>
  [popular && "the popular list", model && `model ${model}`, ...Object.entries({ ...controls, ...settings }).map(([name, value]) => `${name} ${JSON.stringify(value)}`)]
    .filter(Boolean).join(", ") || "as usual";

function verdict({ metric, results: { balanced, winner, variants } }) {
  if (!variants.some(({ users }) => users)) return quiet("No user has had a list yet.");
  if (!balanced) return h(".notice.problem", h("b", "The split is unbalanced. "), "Some variant's lists go missing, so no winner is named.");
  return winner ? h(".notice.ok", h("b", `${winner} wins, `), `by ${metric} per list.`) : quiet(`No winner by ${metric} per list so far. The split is balanced.`);
}

const outcome = (experiment) => [
  verdict(experiment),
  table(["Variant", "Users", "Lists", "Clicks per list", "Conversions per list"], experiment.results.variants.map((each, at) => [
    h("span.wrap", each.name, h("small", `${percent(experiment.variants[at].share)}: ${changes(experiment.variants[at])}`)),
    count(each.users), count(each.lists), measured(each.clicks, !at), measured(each.conversions, !at),
  ])),
  quiet("Below a rate is its difference from the first variant's, at 95%. That holds however often you look."),
];

function starter(scenarios, models, refresh) {
  const choices = rivals(models);
  const [rival, variants] = [select("", choices.map(([label], at) => [at, label])), h("textarea.code", { name: "variants", rows: 2 })];
  rival.onchange = () => (variants.value = JSON.stringify([{ name: "usual" }, choices[rival.value][1]]));
  rival.onchange();

  async function start({ name, scenario, metric, variants: written }) {
    const parsed = await Promise.resolve(written).then(JSON.parse).catch(({ message }) => {
      throw new Error(`The variants are not valid JSON: ${message}`);
    });
    await post("experiments", { name, scenario: scenario || null, metric, variants: parsed });
    toast(`Started ${name}.`);
    await refresh();
  }

  return card("New experiment", form(".stack", start,
    h(".fields",
      field("Name", h("input", { name: "name", required: true, maxLength: 64, placeholder: "home-page-1" })),
      field("Lists", select("scenario", [["", "All of /recommend"], ...scenarios.map(({ name }) => [name, `Scenario ${name}`])])),
      field("Decided by", select("metric", ["clicks", "conversions"])),
      field("Compare with", rival)),
    h(".fields", field("Variants, as JSON", variants), h("button.primary", "Start"))));
}

export default async function experiments(page) {
  const listed = h(".stack");

  function cardOf({ name, scenario, started_at: started, stopped_at: stopped }, at) {
    const [path, body] = [`experiments/${name}`, h(".stack")];
    const load = async () => fill(body, outcome(await get(path)));
    const after = (question, action) => async () => confirm(question) && action().then(refresh);
    if (at < SHOWN_AT_ONCE) load().catch(page.warn);
    else fill(body, h("", button(".small", "Show results", load)));
    return h("section.card",
      h(".row", h("h2", name, " ", stopped ? badge("stopped") : badge("running", "ok")),
        stopped ? button(".small.danger", "Delete", after(`Delete ${name} with its results?`, () => remove(path)))
          : button(".small", "Stop", after(`Stop ${name}? It cannot be resumed.`, () => post(`${path}/stop`)))),
      quiet(`${scenario ? `Scenario ${scenario}` : "All of /recommend"}, from ${date(started)}${stopped ? ` to ${date(stopped)}` : ""}`),
      body);
  }

  const refresh = async () => fill(listed, (await get("experiments")).experiments.map(cardOf));
  const [{ scenarios }, { models }] = await Promise.all([get("scenarios"), get("models"), refresh()]);
  page.show(listed, starter(scenarios, models, refresh));
}
