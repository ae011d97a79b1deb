/** The editor's HTML. It is not a Django template, because the notebook widget uses it too. It holds no user text. */

const ICON_PATHS = {
  add: "M5.5 2.5h9a3 3 0 013 3v9a3 3 0 01-3 3h-9a3 3 0 01-3-3v-9a3 3 0 013-3M10 6.5v7M6.5 10h7",
  undo: "M7 3L3 7l4 4M3 7h9a5 5 0 010 10H8",
  redo: "M13 3l4 4-4 4M17 7H8a5 5 0 000 10h4",
  trash: "M3 5h14M8 5V3h4v2M5 5l1 12h8l1-12M8.5 9v4M11.5 9v4",
  swap: "M13 3l3 3-3 3M16 6H4M7 11l-3 3 3 3M4 14h12",
  check: "M4 10.5l4 4 8-9",
};

/** @param {keyof typeof ICON_PATHS} name */
const formatIcon = (name) => `<svg class="icon" viewBox="0 0 20 20" aria-hidden="true"><path d="${ICON_PATHS[name]}"/></svg>`;

/** @param {string} part @param {string} name */
const formatGauge = (part, name) => `
<div class="gauge" data-part="${part}">
  <span class="gauge-name">${name}</span>
  <span class="gauge-value">${formatIcon("check")}<span data-part="value"></span></span>
  <div class="gauge-track" data-part="track" role="meter" aria-label="${name}" aria-valuemin="0" aria-valuemax="100" aria-valuenow="0">
    <span class="gauge-fill"></span><span class="goal-marker" data-part="goal-marker"></span>
  </div>
  <span class="gauge-goal" data-part="goal"></span>
</div>`;

const TEMPLATES = {
  editor: `
<div class="editor" tabindex="-1">
  <div class="editor-header" aria-live="polite">
    <p class="bonus-result" data-part="bonus-result" hidden></p>
    <h1 data-part="heading">Box where one shape wins</h1>
    <p class="subheading" data-part="subheading">Drag to draw big boxes with mostly one shape, until both bars pass their goal marks.</p>
  </div>

  <section class="plot-card card" aria-label="Plot">
    <div class="plot-container">
      <div data-part="plot" tabindex="0" role="application" aria-label="Scatterplot" aria-describedby="keyboard-hint"></div>
      <p class="toast" data-part="second-tap" hidden>Now tap where it should reach</p>
    </div>
    <p id="keyboard-hint" class="keyboard-hint">Enter adds a box · arrows move it · Shift and arrows resize · a number sets its shape · Space picks the next</p>
    <div class="toolbar">
      <div class="class-buttons" data-part="classes" role="group" aria-label="Shape that the selected box stands for">
        <span class="target" data-part="target"></span>
      </div>
      <div class="tools" role="group" aria-label="Tools">
        <button type="button" class="button ghost" data-part="add" title="Add a box (N)" aria-label="Add box">${formatIcon("add")}<span class="wide-only">Add box</span></button>
        <button type="button" class="button ghost" data-part="undo" title="Undo (Ctrl+Z)" aria-label="Undo">${formatIcon("undo")}</button>
        <button type="button" class="button ghost" data-part="redo" title="Redo (Ctrl+Y)" aria-label="Redo">${formatIcon("redo")}</button>
        <button type="button" class="button ghost" data-part="delete" title="Delete the selected box (Delete)" aria-label="Delete the selected box">${formatIcon("trash")}</button>
      </div>
    </div>
    <div data-part="axis-key"></div>
  </section>

  <div class="sidebar">
    <section class="score card" aria-label="Your score">
      ${formatGauge("accuracy", "Accuracy")}${formatGauge("coverage", "Coverage")}
      <p class="score-message" data-part="score-message" role="status"></p>
    </section>
    <div class="actions">
      <p class="message" data-part="message" role="alert"></p>
      <button type="button" class="button primary" data-part="submit">Submit</button>
      <button type="button" class="button ghost" data-part="skip" hidden></button>
    </div>
    <section class="box-list card" aria-labelledby="boxes-heading">
      <h2 id="boxes-heading">Your boxes</h2>
      <span class="save-status" data-part="save-status"></span>
      <ol data-part="box-list"></ol>
      <p class="empty-state">None yet.</p>
    </section>
  </div>
  <p class="visually-hidden" data-part="announcement" role="status"></p>
</div>`,
  classButton: `<button type="button" class="button"><span data-part="name"></span><kbd class="wide-only" data-part="shortcut" aria-hidden="true"></kbd></button>`,
  boxRow: `
<li>
  <button type="button" class="button toggle-class" data-part="toggle-class" title="Change to the next shape"><svg class="marker"></svg>${formatIcon("swap")}</button>
  <button type="button" class="button ghost select-box" data-part="select-box"><span data-part="number"></span><span class="counts" data-part="counts"></span></button>
  <button type="button" class="button ghost" data-part="delete-box">${formatIcon("trash")}</button>
</li>`,
};

/** @param {keyof typeof TEMPLATES} name */
export function createFromTemplate(name) {
  return /** @type {HTMLElement} */ (document.createRange().createContextualFragment(TEMPLATES[name]).firstElementChild);
}
