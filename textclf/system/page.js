"use strict";
const find = (selector) => document.querySelector(selector);
const count = (number) => number.toLocaleString("en");

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// Returns the items whose names hold a text, with an exact name first and then those that start so.
function matching(items, nameOf, text) {
  const folded = (name) => name.normalize("NFKC").toLowerCase().replace(/[\s_-]/g, "");
  const sought = folded(text);
  if (!sought) return items;
  const ranks = [[], [], [], []];
  for (const item of items) {
    const name = folded(nameOf(item));
    const rank = [nameOf(item) === text.trim(), name === sought, name.startsWith(sought), name.includes(sought)].indexOf(true);
    ranks[rank]?.push(item);
  }
  return ranks.flat();
}
