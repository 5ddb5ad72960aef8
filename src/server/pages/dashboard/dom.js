// Views describe elements with `h`, and `render` makes the page match.
//
// Text reaches the page only as a text node or an attribute's value, never as markup.

/**
 * `key` tells the rows of a list apart, `style` holds CSS properties, and `onclick` and `onsubmit` are functions. The
 * rest are attributes, which `false` and `undefined` leave out.
 * @typedef {{key?: string, style?: Record<string, string | number>, onclick?: Handler, onsubmit?: Handler,
 *   [name: string]: unknown}} Attributes
 */
/** @typedef {(event: Event) => void} Handler */
/** @typedef {{tag: string, attributes: Attributes, content: Content}} Description */
/** @typedef {Description | string | false | null | undefined | Content[]} Content */

const SVG_TAGS = new Set(["svg", "path"]);

/** @type {WeakMap<Node, Description>} */
const described = new WeakMap();

/** @param {string} tag @param {Attributes} [attributes] @param {Content[]} content @returns {Description} */
export const h = (tag, attributes = {}, ...content) => ({ tag, attributes, content });

/** @param {string} selector @returns {HTMLElement} */
export function find(selector) {
  const element = document.querySelector(selector);
  if (!(element instanceof HTMLElement)) throw new Error(`the page lacks ${selector}`);
  return element;
}

/**
 * Keeps the nodes that stay, so that focus, hover and a selection survive a redraw.
 * @param {Element} parent @param {Content} content
 */
export function render(parent, content) {
  const focused = document.activeElement;
  updateChildren(parent, content);
  // Moving a row takes the focus from it.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/** @param {Content} content @returns {(Description | string)[]} */
const flatten = (content) => (Array.isArray(content) ? content.flatMap(flatten) : content ? [content] : []);

/** A node is reused only for the same tag, class and key. @param {Description | string | undefined} child */
const identify = (child) =>
  typeof child === "object" ? JSON.stringify([child.tag, child.attributes.class, child.attributes.key]) : "text";

/** @param {Element} parent @param {Content} content */
function updateChildren(parent, content) {
  const unused = Map.groupBy(parent.childNodes, (node) => identify(described.get(node)));
  const nodes = flatten(content).map((child) => update(unused.get(identify(child))?.shift(), child));
  for (const node of [...unused.values()].flat()) node.remove();

  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {ChildNode | undefined} node @param {Description | string} child @returns {ChildNode} */
function update(node, child) {
  if (typeof child === "string") {
    if (node && node.textContent !== child) node.textContent = child;
    return node ?? new Text(child);
  }
  const element = /** @type {HTMLElement | SVGElement | undefined} */ (node) ?? create(child.tag);
  const before = described.get(element)?.attributes ?? {};
  const { key, style = {}, onclick = null, onsubmit = null, ...attributes } = child.attributes;
  for (const name of Object.keys(before)) if (!(name in child.attributes)) element.removeAttribute(name);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === undefined) element.removeAttribute(name);
    else if (value !== before[name]) element.setAttribute(name, `${value}`);
  }
  // The content policy forbids the `style` attribute, but not this.
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, `${value}`);
  element.onclick = onclick;
  element.onsubmit = onsubmit;
  described.set(element, child);
  updateChildren(element, child.content);
  return element;
}

/** @param {string} tag */
const create = (tag) =>
  SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
