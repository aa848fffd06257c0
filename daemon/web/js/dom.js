// Builds the page. Strings only ever become text nodes, so nothing that an agent wrote can be markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {{label: Child | Child[], className: string, action: () => unknown, mount?: (button: HTMLButtonElement) => unknown}} Choice */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties A string is the class.
 * @param {(Child | Child[])[]} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? properties && { className: properties } : properties);
  fill(element, ...children);
  return element;
}

/** Replaces an element's children. @param {Element} element @param {(Child | Child[])[]} children */
export function fill(element, ...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat()) if (child) fragment.append(child);
  element.replaceChildren(fragment);
}

/** @param {string} name One of the symbols in index.html. */
export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.classList.add("icon");
  svg.ariaHidden = "true";
  svg.appendChild(document.createElementNS(namespace, "use")).setAttribute("href", `#i-${name}`);
  return svg;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

let toastTimer = 0;

/** A message that floats over the page and moves nothing. @param {string} text */
export function toast(text) {
  fill(byId("toast"), h("p", "", text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(byId("toast")), 4000 + 40 * text.length);
}

/** For screen readers. @param {string} text */
export function announce(text) {
  fill(byId("spoken"), text);
}

/** @param {unknown} error */
export function explain(error) {
  if (error instanceof DOMException && error.name === "NotAllowedError") {
    return "The passkey was not used, so nothing was signed.";
  }
  const message = error instanceof Error ? error.message : String(error);
  return message.charAt(0).toUpperCase() + message.slice(1);
}

/** @param {unknown} error */
export function report(error) {
  toast(explain(error));
}

/** A boxed message. @param {"" | "good" | "warn" | "bad" | "cold"} tone @param {string} title @param {(Child | Child[])[]} detail */
export function notice(tone, title, ...detail) {
  const symbol = tone === "good" ? "yes" : tone === "warn" || tone === "bad" ? "warn" : "history";
  return h("div", `notice ${tone}`, icon(symbol), h("div", "", h("strong", "", title), h("p", "", ...detail)));
}

/**
 * A button that takes no second press while its action runs, and reports a failure.
 * @param {string} className
 * @param {Child | Child[]} label
 * @param {() => unknown} action
 * @param {string} [name] What a screen reader says, if the label is not enough.
 */
export function button(className, label, action, name) {
  const element = h("button", { type: "button", className, ariaLabel: name }, label);
  element.onclick = async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      report(error);
    }
    element.ariaBusy = null;
  };
  return element;
}

/**
 * A modal sheet, which closes when one of its choices succeeds.
 * @param {string} title
 * @param {Child[]} content
 * @param {Choice[]} choices
 */
export function sheet(title, content, choices) {
  const dialog = h("dialog", { ariaLabel: title, onclose: () => dialog.remove() });
  const problem = h("p", { className: "bad", role: "alert" });
  const buttons = choices.map(({ label, className, action }) =>
    button(className, label, async () => {
      try {
        fill(problem);
        await action();
        dialog.close();
      } catch (error) {
        fill(problem, explain(error));
        problem.scrollIntoView({ block: "nearest" });
      }
    }),
  );
  buttons.forEach((control, index) => choices[index]?.mount?.(control));
  const cancel = button("", choices.length ? "Cancel" : "Close", () => dialog.close());
  const row = h("div", choices.length > 1 ? "choices stacked" : "choices", choices.length > 1 ? [...buttons, cancel] : [cancel, ...buttons]);
  fill(dialog, h("div", "sheet", h("h2", "", title), content, problem, row));
  dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
  dialog.onkeydown = (event) => {
    if (event.key === "Enter" && event.target instanceof HTMLInputElement && event.target.type === "text") {
      event.preventDefault();
      buttons[0]?.click();
    }
  };
  document.body.append(dialog);
  dialog.showModal();
  return { dialog, buttons };
}
