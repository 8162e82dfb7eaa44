const digits = (maximumSignificantDigits) =>
  new Intl.NumberFormat("en", { maximumSignificantDigits }).format;

export const count = new Intl.NumberFormat("en").format;
export const compact = new Intl.NumberFormat("en", { notation: "compact" }).format;
export const percent = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1 }).format;
export const rate = new Intl.NumberFormat("en", { style: "percent", maximumSignificantDigits: 3 }).format;
export const rough = digits(2);
export const plain = digits(4);
export const fixed = (value, places = 4) => value?.toFixed(places) ?? "–";
export const capital = (text) => text[0].toUpperCase() + text.slice(1);

export function span(seconds) {
  const units = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
  const [unit, length] = units.find(([, length]) => seconds >= 2 * length) ?? units.at(-1);
  const format = new Intl.NumberFormat("en", { style: "unit", unit, unitDisplay: "short" });
  return format.format(Math.max(Math.round(seconds / length), 0));
}

export const date = (iso) => new Date(iso).toLocaleDateString("en", { dateStyle: "medium" });
export const moment = (iso) =>
  new Date(iso).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });

export const asText = (value) => (Array.isArray(value) ? value.join(", ") : String(value ?? ""));

const titleKey = (attributes) =>
  ["title", "name", "label"]
    .map((wanted) => Object.keys(attributes).find((name) => name.toLowerCase() === wanted))
    .find(Boolean);

export const titleOf = (id, attributes = {}) => asText(attributes[titleKey(attributes)]) || id;

// A line of the attributes that say most at a glance.
export const glance = (attributes = {}) =>
  Object.entries(attributes)
    .filter(([name]) => name !== titleKey(attributes))
    .map(([name, value]) => (typeof value === "object" || typeof value === "string" ? asText(value) : `${name} ${value}`))
    .filter((text) => text.length < 60)
    .slice(0, 3)
    .join(" · ");
