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

// A box knows the value of the square program, and the step of the schedule, that it came from.
const boxes = document.querySelectorAll(".box");
const related = (a, b) => (a.value && b.value ? a.value === b.value : "step" in a && a.step === b.step);
for (const box of boxes) {
  box.onclick = () => {
    const wanted = !box.classList.contains("followed");
    for (const other of boxes) {
      other.classList.toggle("followed", wanted && (other === box || related(box.dataset, other.dataset)));
    }
  };
}
