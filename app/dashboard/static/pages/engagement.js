import { get } from "../api.js";
import { columns } from "../charts.js";
import { card, field, form, h, link, quiet, select, table, tile } from "../dom.js";
import { count, rate } from "../format.js";

const POSITIONS_SHOWN = 30;
const PERIODS = [["1", "Today"], ["7", "7 days"], ["30", "30 days"], ["90", "90 days"]];
const dayName = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" }).format;

// A conversion is a click too, so a whole column is the click rate.
function rates(description, rows, labelOf) {
  const data = rows.map((row) => ({ label: labelOf(row), values: [row.conversion_rate, row.click_rate - row.conversion_rate] }));
  return card(description, columns(description, ["converted", "only clicked"], data, { format: rate, labelEach: rows.length <= 10 }));
}

const breakdown = (name, rows, labelOf) =>
  card(`By ${name.toLowerCase()}`, table(
    [name, "Lists", "Clicks", "Click rate", "Conversions", "Conversion rate"],
    rows.map((row) => [labelOf(row), count(row.lists), count(row.clicks), rate(row.click_rate), count(row.conversions), rate(row.conversion_rate)])));

const howToAttribute = () =>
  h(".notice.warning", h("b", "No feedback names a list yet. "), "Send a list's ", h("code", "id"), " as ",
    h("code", "recommendation"), " with the events and ratings that it leads to.");

// With the days between on which no list was served.
function everyDay(rows) {
  const [byTime, filled] = [new Map(rows.map((row) => [Date.parse(row.day), row])), []];
  for (let day = Date.parse(rows[0].day); day <= Date.parse(rows.at(-1).day); day += 86400000) {
    filled.push(byTime.get(day) ?? { day, click_rate: 0, conversion_rate: 0 });
  }
  return filled;
}

function findings(report) {
  const { total, unmatched } = report;
  if (!total.lists) return quiet("No app was served a list in this time. The dashboard's own are not logged.");
  return [
    !total.clicks && howToAttribute(),
    h(".tiles",
      tile("Lists", count(total.lists), `${count(total.impressions)} items shown`),
      tile("Click rate", rate(total.click_rate), `${count(total.clicks)} clicks`),
      tile("Conversion rate", rate(total.conversion_rate), `${count(total.conversions)} conversions`),
      tile("Unmatched", count(unmatched), "Feedback that fits no list")),
    h(".split",
      rates("Click rate by day", everyDay(report.by_day), ({ day }) => dayName(new Date(day))),
      rates("Click rate by position", report.by_position.slice(0, POSITIONS_SHOWN), ({ position }) => String(position))),
    breakdown("Scenario", report.by_scenario, ({ scenario }) => scenario ?? "None"),
    breakdown("Route", report.by_route, ({ route }) => `/${route}`),
    breakdown("Model", report.by_model.toReversed().slice(0, 10), ({ model }) => (model ? `Model ${model}` : "None")),
  ];
}

export default async function engagement(page) {
  const [days, scenario] = [page.query.get("days") ?? "7", page.query.get("scenario") ?? ""];
  const { scenarios } = await get("scenarios");
  const choices = form(".fields", () => {},
    field("Period", select("days", PERIODS, days)),
    field("Scenario", select("scenario", [["", "All"], ...scenarios.map(({ name }) => name)], scenario)));
  choices.onchange = () => (location.hash = link("engagement", new FormData(choices)));
  page.show(choices, quiet("Counting…"));
  page.show(choices, findings(await get("reports/engagement", scenario ? { days, scenario } : { days })));
}
