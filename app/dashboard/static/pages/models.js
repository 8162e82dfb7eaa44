import { get, poll, post, remove } from "../api.js";
import { bars, line } from "../charts.js";
import { badge, button, card, h, quiet, region, table, toast } from "../dom.js";
import { count, fixed, moment, plain, span } from "../format.js";
import { progressOf, stateOf } from "../jobs.js";

const JOBS_SHOWN = 8;

const beside = (value, baseline) => [h("b", fixed(value)), baseline !== undefined && h("span.quiet", ` / ${fixed(baseline)}`)];

function accuracy({ metrics }) {
  const { rmse, rmse_of_biases: biases, rmse_of_mean: mean, lists } = metrics;
  const against = (own, baselines) => bars([
    { label: "Penchant", value: own },
    ...Object.entries(baselines).map(([label, value]) => ({ label, value, isBaseline: true })),
  ], fixed);
  return [
    lists.ndcg !== undefined && [h("h3", "Lists: NDCG@10, higher is better"), against(lists.ndcg, { Popular: lists.ndcg_of_popular })],
    rmse !== undefined && [h("h3", "Ratings: RMSE, lower is better"), against(rmse, { Biases: biases, "The mean": mean })],
    quiet(lists.ndcg === undefined && rmse === undefined ? "There is too little data to hold any out."
      : `On held-out data${metrics.warm_start || lists.warm_start ? ", at the last retrain that tuned itself" : ""}.`),
  ];
}

function lambdaPath({ metrics }) {
  const path = (metrics.lambda_path ?? []).toSorted((a, b) => a.lambda - b.lambda);
  if (!path.length) return quiet("Lambda is tuned from 300 ratings up.");
  const points = path.map((each) => ({ label: plain(each.lambda), value: each.rmse, isChosen: each.lambda === metrics.lambda }));
  return [line("RMSE by lambda", points, (value) => fixed(value, 3)), quiet(`Held-out RMSE for each penalty tried, before times and calibration are added. ${plain(metrics.lambda)} was chosen.`)];
}

function blend({ metrics }) {
  const signals = Object.entries(metrics.lists.weights);
  const weighed = signals.filter(([, { influence }]) => influence !== null).map(([label, { influence }]) => ({ label, value: influence }));
  const rows = signals.flatMap(([name, { features }]) => Object.entries(features).map(([feature, weights]) => [name, feature, weights]));
  return [
    weighed.length > 0 && bars(weighed.toSorted((a, b) => b.value - a.value), (value) => fixed(value, 2)),
    quiet(weighed.length ? "How far each signal spreads a list's scores." : "There is too little data to learn weights, so these are the usual ones."),
    Object.keys(metrics.traffic.gains).length > 0 && quiet(`${count(metrics.traffic.clicks)} clicks on lists have since moved these weights.`),
    rows.length > 0 && h("details", h("summary", "Weights by situation"), table(
      ["Signal", "Feature", ...Object.keys(rows[0][2])],
      rows.map(([name, feature, weights]) => [name, feature, ...Object.values(weights).map((each) => fixed(each, 2))]))),
  ];
}

const history = (jobs) =>
  jobs.length ? table(["Job", "State", "Asked for", "Took", "Outcome"], jobs.map((job) => [
    `${job.kind} ${job.id}`,
    stateOf(job),
    moment(job.requested_at),
    job.started_at ? span((new Date(job.finished_at) - new Date(job.started_at)) / 1000) : "",
    h("span.wrap", job.error ?? (job.model ? `Model ${job.model}` : job.result && `${count(job.result.accepted)} ${job.result.kind}${job.result.dry_run ? ", previewed" : ""}`)),
  ])) : quiet("No job has finished yet.");

export default function models(page) {
  let looked = null; // the version whose details show, if not the active one
  let running = [];

  const act = (action, done) => async () => {
    await action();
    if (done) toast(done);
    await refresh();
  };
  const rowOf = ({ version, created_at: created, active, pinned, metrics }, at) => [
    button(".link", `Model ${version}`, act(() => (looked = version))),
    active ? badge(pinned ? "active, pinned" : "active", pinned ? "warning" : "ok")
      : button(".small", at ? "Roll back" : "Serve", act(() => post(`models/${version}/activate`), `Model ${version} is served.`)),
    moment(created),
    beside(metrics.lists.ndcg, metrics.lists.ndcg_of_popular),
    beside(metrics.rmse, metrics.rmse_of_biases),
    span(metrics.seconds),
  ];
  const pin = region("", (version) => version && h(".notice.warning.row",
    h("span", h("b", `Model ${version} is pinned. `), "Retrains go on, but none is served until you lift the pin."),
    button(".small", "Lift the pin", act(() => remove("models/pin"), "The newest model is served."))));
  const versions = region("", (kept) => kept.length
    ? table(["Version", "", "Trained", "NDCG / popular", "RMSE / biases", "Took"], kept.map(rowOf))
    : quiet("There is no model yet."));
  const details = region(".stack", (model) => model && [
    h(".split", card(`Accuracy of model ${model.version}`, accuracy(model)), card("Lambda path", lambdaPath(model))),
    card("Blend", blend(model)),
  ]);
  const progress = region(".stack", () => running.map(progressOf));
  const finished = region("", history);

  async function refresh() {
    const [{ models: kept }, { jobs }] = await Promise.all([get("models"), get("jobs")]);
    running = jobs.filter((job) => !job.finished_at).reverse();
    progress.show(running.map((job) => job.id));
    running.forEach((job, at) => progress.children[at].show(job));
    pin.show(kept.find((each) => each.pinned)?.version);
    versions.show(kept);
    details.show(kept.find((each) => each.version === looked) ?? kept.find((each) => each.active));
    finished.show(jobs.filter((job) => job.finished_at).slice(0, JOBS_SHOWN));
  }

  const retrain = button(".primary", "Retrain now", act(() => post("jobs", { kind: "retrain" })));
  page.show(pin, h("section.card", h(".row", h("h2", "Versions"), retrain), progress, versions), details, card("Jobs", finished));
  poll(page, 1, refresh);
}
