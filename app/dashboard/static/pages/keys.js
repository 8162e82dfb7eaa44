import { get, post, remove } from "../api.js";
import { badge, button, card, field, fill, form, h, quiet, select, table } from "../dom.js";
import { date } from "../format.js";

const ROLES = [["read", "read: lists and items"], ["write", "write: also feedback and tokens"], ["admin", "admin: everything"]];

export default async function keys(page) {
  const [listed, created] = [h(""), h("")];

  async function revoke({ id, name, role }) {
    const warning = role === "admin" ? " If you signed in with it, you will need another admin key." : "";
    if (!confirm(`Revoke ${name || `key ${id}`}? Whatever uses it stops working at once.${warning}`)) return;
    await remove(`keys/${id}`);
    fill(created);
    await refresh();
  }

  async function refresh() {
    const rows = (await get("keys")).keys.map((key) =>
      [h("span.wrap", key.name, h("small", `Key ${key.id}, from ${date(key.created_at)}`)), badge(key.role), button(".small.danger", "Revoke", () => revoke(key))]);
    fill(listed, rows.length ? table(["Key", "Role", ""], rows) : quiet("There are none, but for the one in the environment."));
  }

  async function create(wanted) {
    const { key } = await post("keys", wanted);
    fill(created, h(".notice.ok", h("b", "Copy it now. "), "It cannot be shown again.", h("pre.secret", key)));
    await refresh();
  }

  await refresh();
  page.show(
    card("New key", form(".fields", create,
      field("Name", h("input", { name: "name", maxLength: 100, placeholder: "shop-backend" })),
      field("Role", select("role", ROLES)),
      h("button.primary", "Create")), created),
    card("Keys in force", listed));
}
