import { get, inPath, post, remove } from "../api.js";
import { badge, button, card, fill, h, link, quiet, table, toast } from "../dom.js";
import { asText, date, plain, titleOf } from "../format.js";
import { controlledList, entry, predicted } from "../lists.js";
import { search } from "../search.js";

const HISTORY_SHOWN = 50;
const STARS = [1, 2, 3, 4, 5];

const finder = (of, name, options) =>
  search(of, ({ id }, content) => h("a", { href: link("explore", { [name]: id }) }, content), options);

const heading = (title, ...actions) =>
  h(".row", h("h2.subject", h("a", { href: link("explore") }, "All"), " / ", title), h(".inline", actions));

const attributesOf = (attributes) =>
  Object.keys(attributes).length
    ? table(["Attribute", "Value"], Object.entries(attributes).map(([name, value]) => [name, h("span.wrap", asText(value))]))
    : quiet("No attributes.");

const start = () => [
  h(".split", card("Users", finder("users", "user", { browse: true })), card("Items", finder("items", "item", { browse: true }))),
  card("Be a visitor",
    h("p", "Rate a few items and watch the list change. Nothing is stored."),
    h("a.button.primary", { href: link("explore", { visitor: "" }) }, "Start rating")),
];

async function download(user) {
  const content = JSON.stringify(await get(`user-data/${inPath(user)}`), null, 2);
  h("a", { href: URL.createObjectURL(new Blob([content])), download: "user-data.json" }).click();
}

async function erase(user) {
  if (!confirm(`Erase ${user}, with all their ratings and events? This cannot be undone.`)) return;
  await remove(`users/${inPath(user)}`);
  location.hash = link("explore");
  setTimeout(toast, 100, "Erased. A job now scrubs the models.");
}

async function ofUser(user) {
  const [{ attributes, history }, { list, controls }] = await Promise.all([
    get("history", { user, limit: HISTORY_SHOWN }),
    controlledList("Their list, with reasons", (given) => post("recommend", { ...given, user, explain: true }), predicted),
  ]);
  const entries = history.map((row) =>
    entry(row, badge(row.type ?? `★ ${plain(row.rating)}`), row.timestamp && h("small", date(row.timestamp))));
  return [
    heading(user, button(".small", "Download data", () => download(user)), button(".small.danger", "Erase", () => erase(user))),
    controls,
    h(".split", card("Latest history", history.length ? h("ul.entries.tall", { tabIndex: 0 }, entries) : quiet("None yet.")), list),
    Object.keys(attributes).length > 0 && card("Attributes", attributesOf(attributes)),
  ];
}

async function ofItem(item) {
  const [{ attributes, hidden }, { list, controls }] = await Promise.all([
    get(`items/${inPath(item)}`),
    controlledList("Similar items", (given) => get(`similar/${inPath(item)}`, given), () => null),
  ]);
  return [
    heading(titleOf(item, attributes), hidden && badge("hidden", "warning")),
    controls,
    h(".split", card("Attributes", quiet("Its id is ", h("code", item)), attributesOf(attributes)), list),
  ];
}

async function ofVisitor() {
  const [{ scale }, { levels }] = await Promise.all([get("settings"), get("overview/data")]);
  // Stars span the ratings that people really give.
  const [low, high] = levels.length > 1 ? [levels[0].rating, levels.at(-1).rating] : scale.split(":").map(Number);
  const rated = new Map();
  const shown = h("", quiet("Rate what you know, from the list or by searching."));

  async function rate(row, stars) {
    rated.delete(row.item);
    if (stars) rated.set(row.item, { ...row, because: [], stars });
    fill(shown, h("ul.entries", [...rated.values()].reverse().map((each) =>
      entry(each, starsFor(each), button(".link", "Undo", () => rate(each, 0))))));
    await refresh();
  }
  const starsFor = (row) => h(".stars", STARS.map((stars) => {
    const star = button(stars <= row.stars ? ".lit" : "", "★", () => rate(row, stars));
    return Object.assign(star, { ariaLabel: `${stars} of 5` });
  }));
  const history = () => [...rated.values()].map(({ item, stars }) => ({ item, rating: low + ((high - low) * (stars - 1)) / 4 }));
  const { list, controls, refresh } = await controlledList(
    "Your list", (given) => post("recommend", { ...given, history: history(), explain: true }), starsFor);
  const finding = search("items", ({ id, attributes }, content) => h(".row", h("", content), starsFor({ item: id, attributes })));
  return [heading("A visitor"), h(".split", card("Your ratings", finding, shown), list), controls];
}

export default async function explore({ query, show }) {
  if (query.has("user")) show(await ofUser(query.get("user")));
  else if (query.has("item")) show(await ofItem(query.get("item")));
  else show(query.has("visitor") ? await ofVisitor() : start());
}
