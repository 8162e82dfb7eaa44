// Every element is made here. A string child is always text, and never markup.

export function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name === "style") Object.assign(element.style, value);
      else element[name] = value;
    }
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  const shown = children.flat(Infinity).filter((child) => child || child === 0);
  element.replaceChildren(...shown);
  return element;
}

export const link = (page, parameters) =>
  `#${page}${parameters ? `?${new URLSearchParams(parameters)}` : ""}`;

export const card = (title, ...children) => h("section.card", h("h2", title), children);

export const tile = (label, value, note) => h(".card.tile", h("span", label), h("strong", value), note && h("small", note));

export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);

export const quiet = (...children) => h("p.quiet", children);

export const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? h("code", part) : part));

export const field = (label, input, hint) =>
  h("label.field", h("span", label), input, hint && h("small", hint));

export const checkbox = (label, properties) =>
  h("label.check", h("input", { type: "checkbox", ...properties }), label);

// Each choice is a value, or a value and its label.
export const select = (name, choices, chosen) =>
  h("select", { name }, choices.map((choice) => {
    const [value, label = value] = [choice].flat();
    return h("option", { value, selected: value === chosen }, label);
  }));

export const table = (headings, rows) =>
  h(".scroll", { tabIndex: 0 }, h("table",
    h("thead", h("tr", headings.map((heading) => h("th", [heading])))),
    h("tbody", rows.map((cells) => h("tr", cells.map((cell) => h("td", [cell])))))));

export function toast(text, tone = "ok") {
  document.querySelector(".toast")?.remove();
  const element = h(`.toast.${tone}`, { role: tone === "ok" ? "status" : "alert" }, text);
  document.body.append(element);
  setTimeout(() => element.remove(), tone === "ok" ? 4000 : 10000);
}

async function attempt(control, action) {
  control.disabled = true;
  try {
    await action();
  } catch (error) {
    toast(error.message, "problem");
  } finally {
    control.disabled = false;
  }
}

export function button(spec, label, action) {
  const element = h(`button${spec}`, { type: "button" }, label);
  element.onclick = () => attempt(element, action);
  return element;
}

// `action` gets the values by name.
export function form(spec, action, ...children) {
  const element = h(`form${spec}`, children);
  element.onsubmit = (event) => {
    event.preventDefault();
    const values = Object.fromEntries(new FormData(element));
    attempt(event.submitter ?? {}, () => action(values));
  };
  return element;
}

// Draws only when the data has changed, so that polling does not disturb a reader.
export function region(spec, draw) {
  const element = h(spec);
  let drawn;
  element.show = (...data) => {
    if (drawn !== (drawn = JSON.stringify(data))) fill(element, draw(...data));
  };
  return element;
}

// For answers that may overtake one another: only the latest call's is passed on.
export function latestOnly(ask, use) {
  let calls = 0;
  return async (...given) => {
    const own = ++calls;
    const answer = await ask(...given);
    if (own === calls) use(answer);
  };
}
