// The page talks to Penchant itself, with a token that is good for this visitor only.

const newSession = async () => (await fetch("/session", { method: "POST" })).json();
let session = await newSession();

async function call(path, body, mayRetry = true) {
  const response = await fetch(session.api + path, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${session.token}` },
    body: JSON.stringify(body),
  });
  if (response.status === 401 && mayRetry) {
    session = await newSession(); // The token has expired.
    return call(path, body, false);
  }
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

/** Fill a section with the first page of a list, and a button for the next. */
async function showRow(id, path, controls = {}) {
  const section = document.getElementById(id);
  const cards = element("ul");
  const more = element("button", { className: "more", textContent: "Show more" });
  const query = new URLSearchParams({ k: 6, attributes: true, ...controls });

  async function addPage() {
    more.disabled = true;
    const list = await call(`${path}?${query}`).finally(() => (more.disabled = false));
    cards.append(...list.items.map((entry) => card(entry, list.id)));
    more.hidden = list.next === null;
    query.set("cursor", list.next);
  }

  more.onclick = addPage;
  section.latest = cards;
  await addPage();
  // An answer that a later one has overtaken is dropped.
  if (section.latest === cards) section.replaceChildren(section.querySelector("h2"), cards, more);
}

// Attributes go in through `textContent`, so that they stay text.
function card({ item, attributes, because }, listId) {
  const node = document.getElementById("card").content.firstElementChild.cloneNode(true);
  const { title = item, genre, year, price } = attributes;
  const feedback = { user: session.user, item, recommendation: listId };
  node.dataset.item = item;
  node.querySelector(".title").textContent = title;
  node.querySelector(".title").onclick = () => openItem(title, feedback);
  node.querySelector(".details").textContent = [genre, year, price].filter(Boolean).join(" · ");
  if (because?.length) {
    const [reason] = because;
    node.querySelector(".because").textContent = `Because of ${reason.attributes.title ?? reason.item}`;
  }
  const stars = [1, 2, 3, 4, 5].map((rating) =>
    element("button", {
      textContent: "★",
      ariaLabel: `${rating} of 5`,
      async onclick() {
        await call("/ratings", { ...feedback, rating });
        stars.forEach((star) => (star.ariaPressed = star === this));
        await showForYou();
      },
    }),
  );
  node.querySelector(".stars").append(...stars);
  return node;
}

async function openItem(title, feedback) {
  const section = document.getElementById("similar");
  await call("/events", { ...feedback, type: "click" });
  await showRow("similar", `/similar/${encodeURIComponent(feedback.item)}`, { user: session.user });
  section.querySelector("h2").textContent = `More like ${title}`;
  section.hidden = false;
  section.scrollIntoView();
}

const ownList = () => `/recommend/${encodeURIComponent(session.user)}`;
const showForYou = () => showRow("for-you", ownList(), { explain: true, diversity: 0.3 });

addEventListener("unhandledrejection", ({ reason }) => {
  document.getElementById("problem").textContent = reason.message;
});
showForYou();
showRow("onboarding", "/onboarding", { user: session.user });
showRow("trending", "/trending");
showRow("bargains", ownList(), { filter: 'genre == "Comedy" and price < 20' });
