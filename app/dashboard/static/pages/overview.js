import { get, poll } from "../api.js";
import { columns } from "../charts.js";
import { card, h, link, quiet, region, tile, withCode } from "../dom.js";
import { count, percent, plain, rough, span } from "../format.js";

const POLL_SECONDS = 2;
const RATES_KEPT = 60;
const PERIODS = {
  day: { month: "short", day: "numeric" },
  week: { dateStyle: "medium" },
  month: { month: "short", year: "numeric" },
  year: { year: "numeric" },
};

const counts = (sums) =>
  [["Users", sums.users], ["Items", sums.items], ["Ratings", sums.ratings], ["Events", sums.events]]
    .map(([label, value]) => tile(label, count(value)));

function attention(checks, isEmpty) {
  const found = checks.filter(({ level, part }) => level !== "ok" && !(isEmpty && part === "model"));
  if (!found.length && !isEmpty) return h(".notice.ok", h("b", "All is well. "), "Nothing needs your attention.");
  return [
    isEmpty && nextStep(),
    found.map(({ level, text, advice }) => h(`.notice.${level}`, h("b", text), " ", advice && withCode(advice))),
  ];
}

const nextStep = () =>
  card("Next step: bring your data",
    h("p", "Penchant learns from ratings, or from events such as views and purchases. Import a file of them, and then the items' titles and attributes."),
    h("p", h("a.button.primary", { href: link("import") }, "Import a file")),
    quiet("Or ", h("a", { href: link("keys") }, "create a write key"), " and let your app post them:"),
    h("pre", `curl -H "Authorization: Bearer $KEY" ${new URL("ratings", location)} \\\n  -d '{"user": "ada", "item": "alien", "rating": 5}'`));

// By linear interpolation within the histogram's bucket.
function quantile({ list_seconds: buckets, list_requests: total }, share) {
  const at = buckets.findIndex(([, within]) => within >= share * total);
  if (at < 0) return `over ${buckets.at(-1)[0]} s`;
  const [[low, below], [high, within]] = [buckets[at - 1] ?? [0, 0], buckets[at]];
  return `${rough(1000 * (low + ((high - low) * (share * total - below)) / (within - below)))} ms`;
}

function service({ model, model_age: age, traffic }, rate) {
  const lists = Object.values(traffic.lists).reduce((a, b) => a + b, 0);
  const { list_requests: timed, requests, failures } = traffic;
  return [
    tile("Requests a second", rate === undefined ? "–" : count(+rate.toFixed(1)), `${count(requests)} so far, ${count(failures)} failed`),
    tile("Median list time", timed ? quantile(traffic, 0.5) : "–", timed ? `99% within ${quantile(traffic, 0.99)}` : "No lists yet"),
    tile("Fallback lists", lists ? percent((traffic.lists.popular ?? 0) / lists) : "–", "Popular in place of personal"),
    tile("Model's age", model ? span(age) : "–", model ? `Version ${model}` : "None yet"),
  ];
}

function overTime({ unit, periods, events }) {
  if (!periods.length) return quiet("No rating or event has a time yet.");
  const name = new Intl.DateTimeFormat("en", { ...PERIODS[unit], timeZone: "UTC" }).format;
  const series = events ? ["ratings", "events"] : ["ratings"];
  const data = periods.map((each) => ({ label: name(new Date(each.start)), values: series.map((kind) => each[kind]) }));
  return columns(`Feedback by ${unit}`, series, data);
}

function histogram({ levels }) {
  if (!levels.length) return quiet("There are no ratings.");
  const data = levels.map((each) => ({ label: plain(each.rating), values: [each.count] }));
  return columns("Ratings by value", ["ratings"], data, { labelEach: levels.length <= 11 });
}

function requestRates(rates) {
  const data = [...Array(RATES_KEPT).fill(0), ...rates].slice(-RATES_KEPT).map((rate, at) => {
    const ago = POLL_SECONDS * (RATES_KEPT - at);
    return { label: at === RATES_KEPT - 1 ? "Now" : `${ago} s ago`, values: [rate] };
  });
  return [
    columns("Requests a second", ["requests a second"], data),
    quiet("While this page is open. Traffic is that of this host since it started."),
  ];
}

export default function overview(page) {
  const [top, ofData, ofService] = [region(".stack", attention), region(".tiles", counts), region(".tiles", service)];
  const charts = region(".split.wide-first", (sums) => [
    card(`Feedback by ${sums.unit}`, overTime(sums)),
    card("Ratings by value", histogram(sums)),
  ]);
  const [live, rates] = [region("", requestRates), []];
  const details = h(".stack", { hidden: true }, ofData, ofService, charts, card("Requests a second", live));
  let last;
  let isEmpty = false;
  let checks;
  page.show(top, details);

  poll(page, POLL_SECONDS, async () => {
    const now = { ...(await get("overview")), at: performance.now() / 1000 };
    if (last) rates.push(Math.max(now.traffic.requests - last.traffic.requests, 0) / (now.at - last.at));
    rates.splice(0, rates.length - RATES_KEPT);
    ({ checks } = last = now);
    top.show(checks, isEmpty);
    ofService.show(now, rates.at(-1));
    live.show(rates);
    details.hidden = isEmpty;
  });
  // Apart, since counting large data takes a while.
  poll(page, POLL_SECONDS, async () => {
    const sums = await get("overview/data");
    details.hidden = isEmpty = !(sums.ratings || sums.events);
    if (checks) top.show(checks, isEmpty);
    ofData.show(sums);
    charts.show(sums);
  });
}
