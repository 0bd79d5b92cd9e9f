// Keeps pages current, and has each photo judged as it is chosen. Pages work without it.
"use strict";

const FRAGMENT = { "X-Fragment": "1" };
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const parse = (html) => new DOMParser().parseFromString(html, "text/html");

async function ask(url, options = {}) {
  const answer = await fetch(url, { ...options, headers: FRAGMENT });
  if (answer.status === 401) location.assign("/login");
  return answer;
}

// A part is replaced only when it has changed, and the keyboard keeps its place in it.
async function refresh(part) {
  const answer = await ask(part.dataset.refresh || location.href);
  if (!answer.ok) throw new Error(answer.statusText);
  const fresh = parse(await answer.text()).getElementById(part.id);
  if (!fresh || fresh.innerHTML === part.innerHTML) return;
  const focused = part.contains(document.activeElement) && document.activeElement.outerHTML;
  part.replaceChildren(...fresh.childNodes);
  all("a, button", part).find((one) => one.outerHTML === focused)?.focus({ preventScroll: true });
}

async function keepCurrent() {
  if (!document.hidden) {
    const results = await Promise.allSettled(all("[data-refresh]").map(refresh));
    document.getElementById("cut-off").hidden = results.every((one) => one.status === "fulfilled");
  }
  schedule();
}

function schedule() {
  setTimeout(keepCurrent, document.querySelector("#status .busy, #status .chip.warning") ? 700 : 2000);
}

function tile(tone, text) {
  const item = document.createElement("li");
  item.className = tone;
  item.append(document.createElement("p"));
  item.firstChild.textContent = text;
  return item;
}

async function judge(file, form, { upload, person, most }) {
  if (file.size > most) return tile("bad", `${file.name}: This file is over ${most / 2 ** 20} MiB.`);
  const body = new FormData();
  for (const name of ["csrf_token", "draft"]) body.set(name, form.elements[name].value);
  for (const box of all("[name=keep]", form)) {
    if (box.checked) body.append("keep", box.value);
    else box.closest("li").remove();
  }
  body.set("person", person);
  body.set("photos", file);
  try {
    const answer = await ask(upload, { method: "POST", body });
    const text = await answer.text();
    const item = answer.ok ? parse(text).querySelector("li") : tile("bad", text);
    if (item.className === "bad") item.querySelector("p").prepend(`${file.name}: `);
    return item;
  } catch {
    return tile("bad", `${file.name}: It did not reach the console. Try again.`);
  }
}

function judgePhotos(chooser) {
  const form = chooser.closest("form");
  const save = document.getElementById("save");
  let queue = Promise.resolve();
  let waiting = 0;
  chooser.addEventListener("change", ({ target }) => {
    for (const old of all("#photos .bad")) old.remove();
    for (const file of target.files) {
      const place = document.getElementById("photos").appendChild(tile("busy", "Checking…"));
      save.disabled = ++waiting > 0;
      queue = queue.then(async () => {
        place.replaceWith(await judge(file, form, chooser.dataset));
        save.disabled = --waiting > 0;
      });
    }
    target.value = "";
  });
}

function offerDays(buttons) {
  buttons.hidden = false;
  buttons.addEventListener("click", ({ target }) => {
    if (!target.form) return;
    const day = new Date();
    day.setDate(day.getDate() + Number(target.value));
    day.setMinutes(day.getMinutes() - day.getTimezoneOffset());
    const { valid_until, valid_until_time } = target.form.elements;
    valid_until.value = target.value && day.toISOString().slice(0, 10);
    if (!target.value) valid_until_time.value = "";
  });
}

all("[data-upload]").forEach(judgePhotos);
all("[data-days]").forEach(offerDays);
if (document.querySelector("[data-refresh]")) schedule();
