// Finds what does not fit. It runs in the page, in every browser.

/** What spills out of the screen or out of its button, and words that are broken in a heading, a tab or a button. */
export function misfits() {
  const visible = (selector) => [...document.querySelectorAll(selector)].filter((element) => element.getClientRects().length > 0 && getComputedStyle(element).visibility === "visible");
  const width = document.documentElement.clientWidth;
  const faults = document.documentElement.scrollWidth > width ? ["the page scrolls sideways"] : [];
  for (const element of visible("h1, nav a, button, select, .status, .tile, .card, .row, .sheet")) {
    const [{ left, right }, name] = [element.getBoundingClientRect(), element.textContent.slice(0, 30)];
    const frame = element.parentElement.closest(".card, .row, .sheet, .batch")?.getBoundingClientRect() ?? { left: 0, right: width };
    if (left < frame.left - 1 || right > frame.right + 1) faults.push(`"${name}" leaves its frame`);
    if (!element.matches("select, nav a, .status") && element.scrollWidth > element.clientWidth + 1) faults.push(`"${name}" overflows`);
  }
  for (const element of visible("h1, nav a, button:not(.offer)")) {
    const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
      for (const { 0: word, index } of texts.currentNode.data.matchAll(/\w+/g)) {
        const range = new Range();
        range.setStart(texts.currentNode, index);
        range.setEnd(texts.currentNode, index + word.length);
        if (new Set([...range.getClientRects()].map(({ top }) => top)).size > 1) faults.push(`"${word}" is broken`);
      }
    }
  }
  return faults;
}
