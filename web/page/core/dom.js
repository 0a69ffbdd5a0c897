// Views describe elements, and `render` makes the document match. Text only ever becomes text nodes.

/** @typedef {string | number | boolean | null | undefined | ((event: any) => unknown)} Attribute */
/** @typedef {{ selector: string, attributes: Record<string, Attribute>, children: (Shape | string)[] }} Shape */
/** @typedef {Shape | string | number | false | null | undefined | Contents} Content */
/** @typedef {{ [index: number]: Content, length: number, flat: unknown }} Contents An array; JSDoc allows no recursion */

const SVG = "http://www.w3.org/2000/svg";
/** Characters that could hide, or reorder the text around them. */
const DECEPTIVE = /(?![\t\n\r])[\p{Cc}\p{Bidi_Control}\u00ad\u200b\u2028\u2029\u2060\ufeff]/gu;

/** @type {WeakMap<Node, { identity: string, attributes: Shape["attributes"] }>} */
const rendered = new WeakMap();

/** @param {string} text */
export const printable = (text) => text.replace(DECEPTIVE, "\ufffd");

/**
 * @param {string} selector A tag and its classes, such as `td.number`
 * @param {Shape["attributes"] | null} [attributes] `key` tells an element from its siblings, and `on…` are handlers
 * @param {Content[]} children
 * @returns {Shape}
 */
export const h = (selector, attributes, ...children) => ({
  selector,
  attributes: attributes ?? {},
  children: flatten(children),
});

/**
 * @param {Content} content
 * @returns {(Shape | string)[]}
 */
function flatten(content) {
  if (Array.isArray(content)) return content.flatMap(flatten);
  if (typeof content === "number") return [String(content)];
  return content ? [/** @type {Shape | string} */ (content)] : [];
}

/**
 * Elements that remain are changed in place, so they keep their focus, selection and scroll.
 * @param {Element} parent
 * @param {Content} content
 */
export function render(parent, content) {
  const old = new Map([...parent.childNodes].map((node) => [rendered.get(node)?.identity, node]));
  /** @type {Map<string, number>} */
  const counts = new Map();
  const nodes = flatten(content).map((shape) => {
    const kind = typeof shape === "string" ? "" : `${shape.selector} ${shape.attributes.key ?? ""}`;
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    const identity = `${counts.get(kind)} ${kind}`;
    const node = old.get(identity) ?? create(parent, shape);
    update(node, shape);
    rendered.set(node, { identity, attributes: typeof shape === "string" ? {} : shape.attributes });
    return node;
  });
  arrange(parent, nodes);
}

/**
 * @param {Element} parent
 * @param {Shape | string} shape
 * @returns {ChildNode}
 */
function create(parent, shape) {
  if (typeof shape === "string") return document.createTextNode("");
  const [tag = "", ...classes] = shape.selector.split(".");
  const isDrawn = tag === "svg" || parent.namespaceURI === SVG;
  const element = isDrawn ? document.createElementNS(SVG, tag) : document.createElement(tag);
  if (classes.length > 0) element.classList.add(...classes);
  return element;
}

/**
 * @param {Node} node
 * @param {Shape | string} shape
 */
function update(node, shape) {
  if (typeof shape === "string") {
    if (node.nodeValue !== printable(shape)) node.nodeValue = printable(shape);
    return;
  }
  const element = /** @type {Element} */ (node);
  const before = rendered.get(node)?.attributes ?? {};
  render(element, shape.children);
  for (const name of Object.keys({ ...before, ...shape.attributes })) {
    const value = shape.attributes[name];
    if (name === "key" || (value === before[name] && name !== "value")) continue;
    if (name.startsWith("on") || name === "value") {
      if (Reflect.get(element, name) !== value) Reflect.set(element, name, value ?? null);
    } else if (value === false || value == null) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : printable(String(value)));
  }
}

/**
 * @param {Element} parent
 * @param {ChildNode[]} nodes
 */
function arrange(parent, nodes) {
  const wanted = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!wanted.has(node)) node.remove();
  const inUse = [document.activeElement, getSelection()?.anchorNode ?? null];
  let place = parent.firstChild;
  for (const node of nodes) {
    // Moving a node would blur it, so those before it make way, and are put back in their turn.
    if (node !== place && node.parentNode === parent && inUse.some((used) => node.contains(used))) {
      while (place && place !== node) {
        const next = place.nextSibling;
        place.remove();
        place = next;
      }
    }
    if (node === place) place = node.nextSibling;
    else parent.insertBefore(node, place);
  }
}

/**
 * All the keys, in order. While they stay the same, no row comes, goes or moves.
 * @param {Content} content
 * @returns {string}
 */
export const outline = (content) =>
  flatten(content)
    .map((shape) => (typeof shape === "string" ? "" : `${shape.attributes.key ?? ""}${outline(shape.children)}`))
    .join("");

/** @param {string} id Of an element in index.html */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
