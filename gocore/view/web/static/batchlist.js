// @ts-check
// The list of the user's batches, each with its state.
import { get } from './api.js';
import { button, byId, el, more, muted, paged, plural, when } from './dom.js';
import { Feed } from './feed.js';
import { stateOf } from './progress.js';

const BATCHES_AT_ONCE = 20;
const ENDED = ['done', 'failed', 'cancelled'];

export class BatchList {
  /** The state of each batch on show, and how many arrays it had when it ended.
   * @type {Map<string, {pill: HTMLElement, arrays: number, endedWith: number}>} */
  batches = new Map();
  asking = false;

  /** @param {(id: string) => void} onChoice @param {(id: string) => void} onNewest */
  constructor(onChoice, onNewest) {
    this.onChoice = onChoice;
    this.feed = new Feed({
      name: 'batches', source: 'The file system', seconds: 30,
      load: async (signal) => {
        const list = await get('batches', {}, signal);
        setTimeout(() => this.askStates()); // once the rows are drawn; states change while the list does not
        return list;
      },
      show: (list) => {
        byId('batches').replaceChildren(...paged(list.rows, BATCHES_AT_ONCE, (batch) => this.row(batch)), list.total ? more(list) : muted('None yet.'));
        if (list.total) onNewest(list.rows[0].id);
      },
    });
    byId('batches').addEventListener('click', () => this.askStates()); // Show more has added rows
  }

  /** @param {BatchRow} batch */
  row({ id, command, items, created, arrays }) {
    const known = { pill: el('span.pill', 'loading'), endedWith: -1, ...this.batches.get(id), arrays };
    this.batches.set(id, known);
    return button('button.row', () => this.onChoice(id),
      el('b', id), known.pill, el('code.grow', command), el('span', plural(items, 'item')), el('span.muted', when(created)));
  }

  /** Asks for one batch at a time, which spares slurmctld, and not again for one that has ended. */
  async askStates() {
    if (this.asking) return;
    this.asking = true;
    for (const [id, { pill, arrays, endedWith }] of this.batches) {
      if (pill.isConnected && endedWith !== arrays) await get('batch', { id }).then((status) => this.learn(status), () => this.mark(id, 'unknown'));
    }
    this.asking = false;
  }

  /** @param {BatchStatus} status */
  learn(status) {
    const known = this.batches.get(status.id), state = stateOf(status);
    if (known) known.endedWith = ENDED.includes(state) ? status.arrays.length : -1;
    this.mark(status.id, state);
  }

  /** @param {string} id @param {string} state */
  mark(id, state) {
    Object.assign(this.batches.get(id)?.pill ?? {}, { className: `pill ${state}`, textContent: state });
  }
}
