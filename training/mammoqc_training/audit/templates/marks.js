// Labels chosen in the galleries. The browser stores each under a hash, and stores no path.
const PREFIX = "mammoqc-audit-";
const button = /** @type {HTMLButtonElement} */ (document.getElementById("export"));
const cards = [...document.querySelectorAll("figure")].map((figure) => ({
  figure,
  key: PREFIX + figure.dataset.key,
  select: /** @type {HTMLSelectElement} */ (figure.querySelector("select")),
}));

/** One card for each labelled file, which can be in several galleries. */
function labelled() {
  const chosen = cards.filter((card) => card.select.value);
  return [...new Map(chosen.map((card) => [card.key, card])).values()];
}

function show() {
  for (const { figure, key, select } of cards) {
    select.value = localStorage.getItem(key) ?? "";
    figure.classList.toggle("labelled", Boolean(select.value));
  }
  const count = labelled().length;
  button.disabled = count === 0;
  button.textContent = count ? `Export labels (${count})` : "Export labels";
}

function download() {
  const rows = labelled().map(({ figure, select }) => {
    const [label, category] = select.value.split(",");
    const { path, uid, pickedBy } = figure.dataset;
    const cells = [path, uid, label, category, pickedBy];
    return cells.map((cell) => `"${(cell ?? "").replaceAll('"', '""')}"`).join(",");
  });
  const lines = ["path,sop_instance_uid,label,category,picked_by", ...rows, ""];
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([lines.join("\r\n")], { type: "text/csv" }));
  link.download = "labels.csv";
  link.click();
}

for (const { key, select } of cards) {
  select.addEventListener("change", () => {
    if (select.value) localStorage.setItem(key, select.value);
    else localStorage.removeItem(key);
    show();
  });
}
button.addEventListener("click", download);
window.addEventListener("storage", show); // a change in another tab
show();
