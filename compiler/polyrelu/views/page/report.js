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
    steps.forEach((step) => (step.disabled = !panels[chosen + Number(step.dataset.step)]));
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

// A drawing shrinks to fit, but scrolls rather than become too small to read.
for (const svg of document.querySelectorAll(".drawing svg")) {
  svg.style.minWidth = `${0.9 * svg.viewBox.baseVal.width}px`;
}

// A box's classes name the value of the square program, and the step of the schedule, that it came from.
const boxes = [...document.querySelectorAll(".node")];
const place = (box, prefix) => [...box.classList].find((name) => name.startsWith(prefix));
for (const box of boxes) {
  box.onclick = () => {
    const value = place(box, "value-");
    const step = place(box, "step-");
    const wanted = !box.classList.contains("followed");
    const related = (other) =>
      value && place(other, "value-") ? place(other, "value-") === value : step && place(other, "step-") === step;
    for (const other of boxes) {
      other.classList.toggle("followed", Boolean(wanted && (other === box || related(other))));
    }
  };
}
