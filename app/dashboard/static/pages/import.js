import { call, get, pause } from "../api.js";
import { button, card, checkbox, field, fill, form, h, link, quiet, select, table } from "../dom.js";
import { asText, count } from "../format.js";
import { progressOf } from "../jobs.js";

const DETECT = ["", "Detect"];
const COUNTS = {
  users: "Users",
  items: "Items",
  duplicates: "Repeated or stored already",
  dropped: "Deleted, or past retention",
  hidden_by_sync: "Hidden, as not in the file",
  zeros_skipped: "Zeros skipped",
  zeros_seen: "Zeros stored as views",
  bad: "Bad rows",
};

const text = (name, placeholder) => h("input", { name, placeholder });
const paired = (values = {}, sign) => Object.entries(values).map((pair) => pair.join(sign)).join(", ");

const moreOptions = () =>
  h("details", h("summary", "How to read it"),
    h(".fields",
      field("Columns", text("columns", "user=customer,item=2")),
      field("Scale", text("scale", "1:10")),
      field("Zero", select("zero", [["", "Ask"], ["rating", "A rating"], ["skip", "Skip the row"], ["seen", "A view"]])),
      field("Type of every event", text("type", "purchase")),
      field("Types of attributes", text("types", "price=number")),
      field("Dates", select("dates", [DETECT, "day-first", "month-first", "year-first", "unix", "spreadsheet"])),
      field("Decimal", select("decimal", [DETECT, "point", "comma"])),
      field("Header", select("header", [DETECT, ["true", "Yes"], ["false", "No"]])),
      field("Separator", text("separator", "Detect")),
      field("Encoding", text("encoding", "Detect")),
      field("Sheet", text("sheet", "Detect"))),
    h(".inline",
      checkbox("Skip bad rows", { name: "skip_bad" }),
      checkbox("Sync: hide items that are not in the file", { name: "sync" }),
      checkbox("Force: even over a fifth of them", { name: "force" })));

const refusal = (message) =>
  h(".notice.problem", { role: "alert" }, message,
    message.includes("--") && h("small", "Here, --kind is “It holds”, and the other options are under “How to read it”."));

function rowsTable(rows) {
  const names = [...new Set(rows.flatMap(Object.keys))];
  return table(names, rows.map((row) => names.map((name) => h("span.wrap", Object.hasOwn(row, name) && asText(row[name])))));
}

function reading(result) {
  const facts = [
    ["Read as", `${result.format}, with data from line ${result.first_line}`],
    ["Columns", paired(result.columns, " ← ")],
    ["Ignored columns", asText(result.ignored_columns)],
    ["Scale", result.scale],
    ["Types", paired(result.types, ": ")],
    ["Event types", paired(result.event_types, ": ")],
    ...Object.entries(COUNTS).map(([name, label]) => [label, result[name] && count(result[name])]),
  ];
  return [
    h("dl", facts.filter(([, value]) => value).map(([label, value]) => [h("dt", label), h("dd", value)])),
    result.preview?.length > 0 && [h("h3", "The first rows, as they would be stored"), rowsTable(result.preview)],
    result.bad_rows?.length > 0 && [h("h3", "The first bad rows"), rowsTable(result.bad_rows)],
  ];
}

export default function importing(page) {
  const outcome = h("");
  let turn = 0; // Only the latest sending is shown.

  async function send(file, query) {
    const own = ++turn;
    const isWanted = () => own === turn && page.isOpen();
    try {
      fill(outcome, card("Sending", h("progress")));
      let job = await call("POST", "imports", { query, body: file });
      const progress = progressOf(job);
      if (isWanted()) fill(outcome, h(".card", progress));
      while (!job.finished_at && isWanted()) {
        await pause(0.3);
        progress.show((job = await get(`jobs/${job.id}`)));
      }
      if (!isWanted()) return;
      if (job.state !== "succeeded") throw new Error(job.error ?? "Cancelled; nothing was imported.");
      fill(outcome, query.dry_run ? preview(job.result, () => send(file, { ...query, dry_run: false })) : done(job.result));
    } catch (error) {
      if (isWanted()) fill(outcome, refusal(error.message));
    }
  }
  const preview = (result, go) => card("Preview", reading(result), result.refusal
    ? refusal(result.refusal)
    : button(".primary", `Import ${count(result.accepted)} ${result.kind}`, go));
  const done = (result) => card(`Imported ${count(result.accepted)} ${result.kind}`, reading(result),
    h("p", "A model learns from them at the next retrain; ", h("a", { href: link("models") }, "follow it or start one"), "."));

  const choosing = form(".card",
    ({ file, ...given }) => send(file, { ...Object.fromEntries(Object.entries(given).filter(([, value]) => value)), dry_run: true }),
    h(".fields",
      field("File", h("input", { type: "file", name: "file", required: true })),
      field("It holds", select("kind", ["ratings", "events", "items", "users"]))),
    quiet("CSV or the like, JSON, Parquet or xlsx, gzipped or not. Nothing is stored until you have seen how it reads."),
    moreOptions(),
    h("button.primary", "Preview"));
  choosing.oninput = () => {
    if (!outcome.querySelector("progress")) fill(outcome);
  };
  page.show(choosing, outcome);
}
