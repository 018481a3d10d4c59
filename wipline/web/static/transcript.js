// Follows the transcript that is on the page, and keeps its end in view for a reader who is there.

import { drawing, painting } from "./live.js";
import { morph } from "./morph.js";
import { afterEachPaint, byId, on } from "./page.js";
import { subscribe } from "./socket.js";

const ENTRIES = `subscription($sessionId: ID!, $after: String) {
  transcript(sessionId: $sessionId, after: $after) { cursor }
}`;
const REST_MS = 100;
const RETRY_MS = 2_000;
const NEAR_THE_END_PX = 40;
const LEAST_IN_VIEW_PX = 160;

const rest = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

class Transcript {
  #isBehind = false;
  #isReading = false;
  #askedAt;

  constructor(element) {
    this.element = element;
    this.sessionId = element.dataset.session;
    this.#begin();
  }

  get #list() {
    return this.element.querySelector(".blocks");
  }

  async #segment(parameters) {
    while (this.element.isConnected) {
      const page = await drawing(`/sessions/${this.sessionId}/transcript?${new URLSearchParams(parameters)}`);
      if (page) return page.querySelector(".blocks");
      await rest(RETRY_MS);
    }
  }

  async #begin() {
    const list = this.#list ?? (await this.#segment({}));
    if (!this.element.isConnected) return;
    if (!this.#list) painting(() => this.element.append(list));
    this.#offerEarlier(list);
    let after = list.dataset.resume || null;
    this.end = subscribe({
      query: ENTRIES,
      variables: () => ({ sessionId: this.sessionId, after }),
      next: ({ transcript }) => {
        after = transcript.cursor;
        this.#catchUp();
      },
    });
  }

  async #catchUp() {
    this.#isBehind = true;
    if (this.#isReading) return;
    this.#isReading = true;
    while (this.#isBehind) {
      this.#isBehind = false;
      const segment = await this.#segment({ after: this.#list.dataset.resume });
      if (!segment) return;
      painting(() => {
        for (const block of [...segment.children]) byId(block.id) ? morph(byId(block.id), block) : this.#list.append(block);
      });
      this.#list.dataset.resume = segment.dataset.resume;
      this.#list.dataset.openTurn = segment.dataset.openTurn;
      this.readEndOfTurn();
      this.#isBehind ||= segment.dataset.later === "true";
      await rest(REST_MS);
    }
    this.#isReading = false;
  }

  // A turn's end adds no entry, so only the page tells of it. Each drawing of the page is acted on once.
  readEndOfTurn() {
    const turn = this.#list?.dataset.openTurn;
    const moment = `${turn} ${byId("page").dataset.cursor}`;
    if (!turn || turn === byId("conversation")?.dataset.turn || moment === this.#askedAt) return;
    this.#askedAt = moment;
    this.#catchUp();
  }

  async showEarlier() {
    const first = this.#list.firstElementChild;
    const segment = await this.#segment({ before: this.#list.dataset.earlier });
    if (!segment || first !== this.#list.firstElementChild) return;
    const top = first?.getBoundingClientRect().top;
    // A turn that goes on in the later blocks has its end marked there.
    this.#list.prepend(...[...segment.children].filter(({ id }) => !byId(id)));
    this.#offerEarlier(segment);
    if (first) byId("conversation").scrollBy(0, first.getBoundingClientRect().top - top);
  }

  #offerEarlier({ dataset: { earlier } }) {
    this.#list.dataset.earlier = earlier;
    this.element.querySelector(".paging").hidden = !earlier;
  }
}

let followed;
let wasAtTheEnd = true;

// The view's height when its end was last looked for. A keyboard or a long draft may have taken some since.
let seenHeight = 0;

// On a phone a long queue would push a question, or the last words, out of sight.
function distanceToTheEnd(view, height = view.clientHeight) {
  const alertTop = view.querySelector(".alert")?.offsetTop ?? Infinity;
  const lastWordsTop = view.querySelector(".flow").offsetHeight - Math.min(height, LEAST_IN_VIEW_PX);
  return Math.min(view.scrollHeight - height, alertTop - NEAR_THE_END_PX, lastWordsTop) - view.scrollTop;
}

function notePlace() {
  const view = byId("conversation");
  wasAtTheEnd = !view || distanceToTheEnd(view, Math.max(seenHeight, view.clientHeight)) < NEAR_THE_END_PX;
}

function keepPlace() {
  const view = byId("conversation");
  seenHeight = view?.clientHeight ?? 0;
  if (wasAtTheEnd && followed) view.scrollBy(0, Math.max(0, distanceToTheEnd(view)));
}

const sizes = new ResizeObserver(() => {
  notePlace();
  keepPlace();
});

document.addEventListener("beforepaint", notePlace);

afterEachPaint(() => {
  const element = document.querySelector(".transcript");
  if (element !== (followed?.element ?? null)) {
    followed?.end?.();
    followed = element && new Transcript(element);
    sizes.disconnect();
    if (element) sizes.observe(byId("conversation"));
  }
  followed?.readEndOfTurn();
  keepPlace();
});

// An agent that is cancelled, or dies, never says that its calls have ended.
afterEachPaint(() => {
  for (const state of document.querySelectorAll(".state[data-turn]")) {
    state.hidden = state.dataset.turn !== byId("conversation").dataset.turn;
  }
});

on("click", ".transcript > .paging", () => followed.showEarlier());
