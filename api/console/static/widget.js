// <similar-products key="rp_storefront_…" product="SKU">: a product's similar items, in any shop's page.
// It writes no HTML and no inline style, so the page's Content Security Policy need only allow our origin.
(() => {
  if (customElements.get("similar-products")) return;

  const SCRIPT_URL = document.currentScript.src;
  const OPTIONS = ["limit", "placement", "age-band", "gender", "strictness"];

  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`
    :host { display: block; }
    :host([hidden]), :host(:not([state="ready"])) { display: none !important; }
    h2 { margin: 0 0 0.75em; font-size: var(--similar-heading-size, 1.25em); }
    ul {
      display: grid; gap: var(--similar-gap, 1em); margin: 0; padding: 0; list-style: none;
      grid-template-columns: repeat(auto-fill, minmax(min(var(--similar-item-width, 9.5em), 45%), 1fr));
    }
    .item { display: grid; gap: 0.15em; color: inherit; text-decoration: none; overflow-wrap: anywhere; }
    a:hover .title { text-decoration: underline; }
    a:focus-visible { outline: 2px solid var(--similar-focus-color, currentColor); outline-offset: 3px; }
    .image {
      display: block; width: 100%; margin-bottom: 0.4em; object-fit: var(--similar-image-fit, contain);
      aspect-ratio: var(--similar-image-ratio, 1); border-radius: var(--similar-radius, 0.5em);
      background: var(--similar-image-background, #8881);
    }
    .brand { font-size: 0.85em; }
    .price { font-weight: 600; }
    .sale-price { color: var(--similar-sale-color, inherit); }
    .regular-price { margin-inline-start: 0.5em; font-size: 0.9em; font-weight: 400; }
  `);

  function part(tag, name, ...children) {
    const element = document.createElement(tag);
    element.className = element.part = name;
    element.append(...children);
    return element;
  }

  /** The address if it is safe to follow. A relative one is taken from `base`. */
  function webAddress(text, base) {
    const url = text && URL.canParse(text, base) && new URL(text, base);
    return url && ["http:", "https:"].includes(url.protocol) ? url.href : null;
  }

  function money(amount, currency, locale) {
    try {
      return new Intl.NumberFormat(locale, { style: "currency", currency }).format(amount);
    } catch {
      return `${amount.toFixed(2)} ${currency}`.trim(); // no currency, or one that Intl does not know
    }
  }

  class SimilarProducts extends HTMLElement {
    static observedAttributes = ["key", "product", "heading", ...OPTIONS];
    #root = this.attachShadow({ mode: "open" });
    #loading;

    connectedCallback() {
      this.#root.adoptedStyleSheets = [sheet];
      this.#reload();
    }

    attributeChangedCallback() {
      this.#reload();
    }

    disconnectedCallback() {
      this.#loading?.abort();
    }

    async #reload() {
      this.#loading?.abort();
      const { signal } = (this.#loading = new AbortController());
      await null; // attributes that are set together cost one request
      if (signal.aborted || !this.isConnected) return;
      let items = [];
      let state = "empty";
      try {
        if (this.getAttribute("product")) items = await this.#fetchItems(signal);
        if (items.length) state = "ready";
      } catch (error) {
        if (signal.aborted) return;
        console.warn(`similar-products: ${error.message}`);
        state = "failed";
      }
      this.#root.replaceChildren(...(items.length ? [this.#section(items, signal)] : []));
      this.setAttribute("state", state);
      this.dispatchEvent(new CustomEvent("similar-load", { bubbles: true, detail: { state, items } }));
    }

    async #get(path, signal) {
      const headers = { Authorization: `Bearer ${this.getAttribute("key")}` };
      const response = await fetch(new URL(`v1/${path}`, SCRIPT_URL), { headers, signal, credentials: "omit" });
      if (!response.ok) throw new Error((await response.json()).detail);
      return response;
    }

    async #fetchItems(signal) {
      const given = OPTIONS.filter((name) => this.getAttribute(name));
      const query = new URLSearchParams(given.map((name) => [name.replace("-", "_"), this.getAttribute(name)]));
      const response = await this.#get(`products/${encodeURIComponent(this.getAttribute("product"))}/similar?${query}`, signal);
      return (await response.json()).items;
    }

    #section(items, signal) {
      const heading = this.getAttribute("heading") ?? "Similar products";
      const list = part("ul", "list", ...items.map((item) => part("li", "entry", this.#item(item, signal))));
      list.role = "list"; // Safari forgets it once the bullets are gone
      const section = part("section", "section", ...(heading ? [part("h2", "heading", heading)] : []), list);
      section.ariaLabel = heading || null;
      return section;
    }

    #item(item, signal) {
      const link = webAddress(item.link, document.baseURI);
      const card = part(link ? "a" : "div", "item", this.#image(item, signal));
      if (link) card.href = link;
      if (item.brand) card.append(part("span", "brand", item.brand));
      card.append(part("span", "title", item.title || item.id));
      if (item.price !== null) card.append(this.#price(item));
      return card;
    }

    #price({ price, regular_price: regular, currency }) {
      const locale = this.closest("[lang]")?.lang || undefined;
      if (!(regular > price)) return part("span", "price", money(price, currency, locale));
      const now = part("span", "sale-price", money(price, currency, locale));
      return part("span", "price", now, part("s", "regular-price", money(regular, currency, locale)));
    }

    #image(item, signal) {
      const source = webAddress(item.image_link);
      if (!source) return this.#thumbnail(item, signal);
      const image = Object.assign(part("img", "image"), { alt: "", loading: "lazy", src: source });
      image.addEventListener("error", () => image.replaceWith(this.#thumbnail(item, signal)), { once: true });
      return image;
    }

    /** An <img> cannot send a key. A canvas also needs no `blob:` in the page's policy. */
    #thumbnail(item, signal) {
      const canvas = part("canvas", "image");
      canvas.ariaHidden = "true";
      this.#get(`thumbnails/${encodeURIComponent(item.id)}`, signal)
        .then(async (response) => {
          const bitmap = await createImageBitmap(await response.blob());
          Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
          canvas.getContext("2d").drawImage(bitmap, 0, 0);
        })
        .catch(() => {}); // the card keeps its empty frame
      return canvas;
    }
  }

  customElements.define("similar-products", SimilarProducts);
})();
