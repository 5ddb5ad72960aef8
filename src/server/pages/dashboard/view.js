// Drawing helpers. Text reaches the page only as `textContent` or an attribute's value, never as markup.

/** @param {string} selector @param {ParentNode} [within] @returns {HTMLElement} */
export function find(selector, within = document) {
  const element = within.querySelector(selector);
  if (!(element instanceof HTMLElement)) throw new Error(`the page lacks ${selector}`);
  return element;
}

/**
 * Leaves unchanged text alone, so that a selection in it survives a redraw.
 * @param {string} selector @param {string} text @param {ParentNode} [within]
 */
export function write(selector, text, within = document) {
  const element = find(selector, within);
  if (element.textContent !== text) element.textContent = text;
  return element;
}

/**
 * Makes `list` show `items`, keeping the rows that stay, so that focus and hover survive a redraw.
 * @template T
 * @param {HTMLElement} list
 * @param {string} template The selector of the template for a new row.
 * @param {T[]} items
 * @param {(item: T) => string} keyOf
 * @param {(row: HTMLElement, item: T, index: number) => void} draw
 */
export function drawRows(list, template, items, keyOf, draw) {
  const rows = new Map([.../** @type {Iterable<HTMLElement>} */ (list.children)].map((row) => [row.dataset.key, row]));
  const wanted = new Set(items.map(keyOf));
  for (const [key, row] of rows) if (!wanted.has(key ?? "")) row.remove();

  const focused = document.activeElement;
  const blank = find("*", /** @type {HTMLTemplateElement} */ (find(template)).content);
  items.forEach((item, index) => {
    const row = rows.get(keyOf(item)) ?? /** @type {HTMLElement} */ (blank.cloneNode(true));
    row.dataset.key = keyOf(item);
    if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
    draw(row, item, index);
  });
  // Moving a row takes the focus from it.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

export const number = new Intl.NumberFormat("en").format;

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @template T @param {T[]} items @param {(item: T) => number} value */
export const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);

/** The two largest units, as in `4m 10s`. @param {number} ms */
export function duration(ms) {
  const seconds = Math.max(0, Math.round(ms / 1000));
  const parts = [
    `${Math.floor(seconds / 86400)}d`,
    `${Math.floor(seconds / 3600) % 24}h`,
    `${Math.floor(seconds / 60) % 60}m`,
    `${seconds % 60}s`,
  ];
  const isSome = (/** @type {string} */ part) => !part.startsWith("0");
  const first = parts.findIndex(isSome);
  return first < 0
    ? "0s"
    : parts
        .slice(first, first + 2)
        .filter(isSome)
        .join(" ");
}

/** @param {{owner: string | null}} party */
export const ownerOf = (party) => party.owner || "no owner given";

let toastTimer = 0;

/** @param {string} message */
export function toast(message) {
  write("#toast", message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => write("#toast", ""), 4000);
}
