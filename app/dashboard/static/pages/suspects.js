import { get, post } from "../api.js";
import { badge, button, card, h, link, quiet, table, toast } from "../dom.js";
import { count } from "../format.js";

const MOST = 10000;
const LISTED = 200; // of one group

const standing = ({ ruling, left_out: isLeftOut }) =>
  badge(ruling ?? (isLeftOut ? "left out" : "counted"), ruling === "trusted" ? "ok" : isLeftOut ? "warning" : "plain");

export default async function suspects(page) {
  const opened = new Set(); // items whose accounts are shown
  const rule = (some, ruling) => async () => {
    await post("suspects", some.map(({ user }) => ({ user, ruling })));
    toast("Saved. Trends follow at once, and the model at the next retrain.");
    await refresh();
  };
  const rulings = (some, suffix = "") => h(".inline",
    some.some(({ ruling }) => ruling !== "trusted") && button(".small", `Trust${suffix}`, rule(some, "trusted")),
    some.some(({ ruling }) => ruling !== "excluded") && button(".small.danger", `Exclude${suffix}`, rule(some, "excluded")),
    some.some(({ ruling }) => ruling) && button(".small", `Undo${suffix}`, rule(some, null)));
  const people = (some, withReasons) => [
    table(["User", "Standing", ""], some.slice(0, LISTED).map((each) => [
      h("span.wrap", h("a", { href: link("explore", { user: each.user }) }, each.user), withReasons && h("small", each.reason)),
      standing(each), rulings([each]),
    ])),
    some.length > LISTED && quiet(`GET /suspects has the other ${count(some.length - LISTED)}.`),
  ];

  function group(members) {
    const [{ item, reason, evidence }] = members;
    const leftOut = members.filter((each) => each.left_out).length;
    return h("section.card",
      h("h2", `${count(members.length)} accounts ${evidence.pushes ? "pushed" : "buried"} `, item === null ? "a deleted item" : h("a", { href: link("explore", { item }) }, item)),
      h("p", reason),
      h(".inline", badge(`${count(leftOut)} left out`, leftOut ? "warning" : "ok"), rulings(members, " all")),
      h("details", { open: opened.has(item), ontoggle: ({ target }) => opened[target.open ? "add" : "delete"](item) }, h("summary", "Accounts"), people(members)));
  }

  async function refresh() {
    const { suspects: found } = await get("suspects", { limit: MOST });
    const { concert = [], burst, null: ruled } = Object.groupBy(found, ({ finding }) => finding);
    const groups = Map.groupBy(concert, ({ item, reason }) => JSON.stringify([item, reason]));
    page.show(
      concert.length ? quiet("Their ratings are kept, but training and trends do without them unless you trust them.")
        : h(".notice.ok", h("b", "No group awaits a ruling. "), "The last retrain found no concert among those you have not trusted."),
      [...groups.values()].map(group),
      burst && card("Bursts", quiet("These are only reported."), people(burst, true)),
      ruled && card("Other rulings", people(ruled)));
  }

  await refresh();
}
