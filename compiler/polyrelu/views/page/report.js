for (const section of document.querySelectorAll(".tabs")) {
  const tabs = [...section.querySelectorAll(".tab")];
  const panels = [...section.querySelectorAll(".panel")];
  const steps = [...section.querySelectorAll("[data-step]")];
  let current = 0;
  const show = (chosen) => {
    if (!panels[chosen]) return;
    current = chosen;
    panels.forEach((panel, k) => (panel.hidden = k !== chosen));
    tabs.forEach((tab, k) => tab.setAttribute("aria-pressed", k === chosen));
    // A button that is really disabled would drop the focus.
    steps.forEach((step) => step.setAttribute("aria-disabled", !panels[chosen + Number(step.dataset.step)]));
    reveal(panels[chosen].querySelector(".followed"));
  };
  tabs.forEach((tab, k) => (tab.onclick = () => show(k)));
  steps.forEach((step) => (step.onclick = () => show(current + Number(step.dataset.step))));
  section.onkeydown = ({ key, target }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (!step || !target.matches("button")) return;
    show(current + step);
    tabs[current].focus();
  };
  show(0);
}

// Scrolls a drawing, but not the page, until the box is in its middle.
function reveal(box) {
  if (!box) return;
  const drawing = box.closest(".drawing");
  const [frame, place] = [drawing.getBoundingClientRect(), box.getBoundingClientRect()];
  drawing.scrollLeft += place.left + place.width / 2 - frame.left - frame.width / 2;
}

// `leads` has, for each box on the page, the boxes that it came from or became.
const boxes = [...document.querySelectorAll(".box")];
const label = (box) => [...box.querySelectorAll("text")].map((line) => line.textContent).join(", ");
const stageOf = (box) => box.closest(".panel").id.replace("after-", "");
let chosen = null;

function follow(box, related) {
  chosen = box === chosen ? null : box;
  const marked = new Set(chosen ? related.map((k) => boxes[k]) : []);
  for (const each of boxes) {
    each.classList.toggle("followed", marked.has(each));
    if (each.hasAttribute("role")) each.setAttribute("aria-pressed", each === chosen);
  }
  const stages = [...new Set([...marked].map(stageOf))];
  for (const tab of document.querySelectorAll("#passes .tab")) {
    tab.classList.toggle("holds", stages.includes(tab.textContent));
  }
  const status = chosen ? `Following ${label(box)}. It is marked after ${stages.join(", ")}.` : "";
  document.getElementById("followed").textContent = status;
}

boxes.forEach((box, k) => {
  if (!leads[k].length) return;
  const attributes = { role: "button", tabindex: 0, "aria-pressed": false, "aria-label": label(box) };
  for (const [name, value] of Object.entries(attributes)) box.setAttribute(name, value);
  box.onclick = () => follow(box, leads[k]);
  box.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    box.onclick();
  };
});
