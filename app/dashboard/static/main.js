import { isSignedIn, signIn, signOut } from "./api.js";
import { button, field, fill, form, h, link, quiet } from "./dom.js";
import engagement from "./pages/engagement.js";
import experiments from "./pages/experiments.js";
import explore from "./pages/explore.js";
import importing from "./pages/import.js";
import keys from "./pages/keys.js";
import models from "./pages/models.js";
import overview from "./pages/overview.js";
import settings from "./pages/settings.js";
import suspects from "./pages/suspects.js";

const PAGES = new Map([
  ["overview", ["Overview", overview]],
  ["engagement", ["Engagement", engagement]],
  ["experiments", ["Experiments", experiments]],
  ["models", ["Models", models]],
  ["explore", ["Explore", explore]],
  ["suspects", ["Suspects", suspects]],
  ["import", ["Import", importing]],
  ["keys", ["Keys", keys]],
  ["settings", ["Settings", settings]],
]);

const brand = () => h(".brand", h("img", { src: "dashboard/icon.svg", alt: "" }), "Penchant");

const signInPage = () =>
  h("main.sign-in", form(".card", ({ key }) => signIn(key.trim()).then(show),
    brand(),
    h("input", { hidden: true, autocomplete: "username", value: "admin" }), // for password managers
    field("Admin key", h("input", { name: "key", type: "password", autocomplete: "current-password", required: true, autofocus: true })),
    h("button.primary", "Sign in"),
    quiet("It is in ", h("code", "admin.key"), " in Penchant's home, or in ", h("code", "PENCHANT_ADMIN_KEY"), ". ",
      h("code", "penchant keys create --role admin"), " makes another.")));

const navigation = (current) =>
  h("header",
    brand(),
    h("nav", [...PAGES].map(([name, [title]]) =>
      h("a", { href: link(name), ariaCurrent: name === current ? "page" : null }, title))),
    h(".aside", h("a", { href: "docs" }, "API"), button(".link", "Sign out", signOut)));

async function show() {
  if (!isSignedIn()) return fill(document.body, signInPage());
  const [asked, query] = location.hash.slice(1).split("?");
  const name = PAGES.has(asked) ? asked : "overview";
  const [title, draw] = PAGES.get(name);
  const [body, warning] = [h(".stack"), h(".notice.problem", { role: "alert", hidden: true })];
  const errors = new Map();
  const page = {
    query: new URLSearchParams(query),
    show: (...children) => fill(body, children),
    isOpen: () => body.isConnected,
    warn(error, source) {
      const [message] = [...errors.set(source, error?.message).values()].filter(Boolean);
      fill(warning, message).hidden = !message;
    },
  };
  document.title = `${title} · Penchant`;
  fill(document.body, navigation(name), h("main", h("h1", title), warning, body));
  try {
    await draw(page);
  } catch (error) {
    page.warn(error);
  }
}

addEventListener("hashchange", show);
show();
