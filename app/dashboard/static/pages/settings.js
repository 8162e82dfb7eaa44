// The form follows the API's own schema, so a new setting needs nothing here.

import { call, get } from "../api.js";
import { card, form, h, select, toast, withCode } from "../dom.js";

const GROUPS = [
  ["Data", /^(scale|catalogue_only|event_)/],
  ["Lists", /^(filter|repeat_|signals_|pinned_|list_effort)/],
  ["Traffic", /^(list_log|conversion_|learn_|exploration|rotation)/],
  ["Browsers", /^(public_|token_)/],
  ["Training", /^/],
];

// An input, and how to read it.
function control(name, schema, value) {
  if (schema.enum) return [select(name, schema.enum, value), (input) => input.value];
  if (schema.type === "boolean") return [h("input", { type: "checkbox", checked: value }), (input) => input.checked];
  if (schema.type === "string") return [h("input.code", { value }), (input) => input.value];
  if (typeof value === "number") {
    return [h("input", { type: "number", step: "any", required: true, value }), (input) => input.valueAsNumber];
  }
  const asJson = (input) => {
    try {
      return JSON.parse(input.value);
    } catch {
      throw new Error(`${name} is written as JSON, such as ${Array.isArray(value) ? '["one", "two"]' : '{"name": 1}'}.`);
    }
  };
  return [h("textarea.code", { rows: 2, value: JSON.stringify(value, null, 1).replace(/\n */g, " ") }), asJson];
}

export default async function settings(page) {
  const [{ components }, found] = await Promise.all([get("openapi.json"), get("settings")]);
  const { properties } = components.schemas["Settings-Input"] ?? components.schemas.Settings;
  let stored = found;
  const controls = Object.entries(properties).map(([name, schema]) => [name, schema, ...control(name, schema, stored[name])]);

  // Only changes are sent, so that someone else's stand.
  async function save() {
    const changed = controls.map(([name, , input, read]) => [name, read(input)])
      .filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(stored[name]));
    const body = Object.fromEntries(changed);
    const days = body.event_retention_days;
    if (days && !confirm(`Delete all events that are over ${days} days old, from now on?`)) return;
    if (body.list_log_days < stored.list_log_days && !confirm(`Delete served lists that are over ${body.list_log_days} days old, and end any experiment that is?`)) return;
    await call("PATCH", "settings", { body });
    stored = { ...stored, ...body };
    toast(changed.length ? `Saved ${Object.keys(body).join(", ")}.` : "Nothing has changed.");
  }

  const groups = Map.groupBy(controls, ([name]) => GROUPS.find(([, names]) => names.test(name))[0]);
  page.show(form(".stack", save,
    GROUPS.map(([title]) => card(title, groups.get(title).map(([name, schema, input]) =>
      h("label.setting", h("", h("b", name), h("small", withCode(schema.description))), input)))),
    h(".sticky", h("button.primary", "Save changes"))));
}
