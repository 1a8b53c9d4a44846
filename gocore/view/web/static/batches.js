// @ts-check
// The Batches tab: the form, the chosen batch's progress, and the list.
import { feed, get, post, problem } from './api.js';
import { button, byId, count, el, field, key, meter, more, muted, notice, plural, table, when } from './dom.js';

const STATES = ['done', 'failed', 'running', 'pending', 'unsubmitted', 'unknown'];

/** @param {About} about */
export function startBatches(about) {
  let chosen = '';
  const refreshProgress = feed('progress', 3, () => get('batch', { id: chosen }), showProgress);
  const refreshList = feed('batches', 30, () => get('batches'), (list) => {
    const rows = list.rows.map((batch) => button('button.row', () => follow(batch.id),
      el('b', batch.id), el('code.grow', batch.command), plural(batch.items, 'item'), el('span.muted', when(batch.created))));
    byId('batches').replaceChildren(...rows, rows.length ? more(list) : muted('None yet.'));
    if (!chosen && rows.length) follow(list.rows[0].id);
  });

  /** @param {string} id */
  function follow(id) {
    chosen = id;
    byId('progress-card').hidden = false;
    refreshProgress();
  }

  /** @param {string} id the button's @param {() => Promise<Receipt>} submit */
  async function send(id, submit) {
    field(id).disabled = true;
    byId('receipt').replaceChildren(muted('Submitting…'));
    try {
      const receipt = await submit();
      byId('receipt').replaceChildren(describe(receipt), ...(receipt.warnings ?? []).map(notice));
      follow(receipt.id);
    } catch (error) {
      byId('receipt').replaceChildren(problem(error));
    }
    field(id).disabled = false;
    refreshList();
  }

  byId('batch-form').addEventListener('submit', (event) => {
    event.preventDefault();
    send('submit', () => post('batches', {}, readForm()));
  });
  byId('retry').addEventListener('click', () => send('retry', () => post('retry', { id: field('retry').value })));
  byId('batch-form').addEventListener('input', () => showSplit(about.dir));
  showSplit(about.dir);
}

function readForm() {
  const [items, unit, slots] = ['items', 'unit', 'slots'].map((id) => Number(field(id).value));
  const [policy, command, options] = ['policy', 'command', 'options'].map((id) => field(id).value);
  return { items, unit, slots, policy, command, options, again: field('again').checked };
}

/** @param {string} dir */
function showSplit(dir) {
  const { items, unit } = readForm();
  const subtasks = items >= 1 && unit >= 1 ? plural(Math.ceil(items / unit), 'subtask') : 'Subtasks';
  byId('split').textContent = `${subtasks}, run in ${dir}. Each finds its items in $SFABRIC_FIRST and $SFABRIC_LAST.`;
}

/** @param {Receipt} receipt */
function describe({ id, submitted, left }) {
  if (left) return notice(`batch ${id}: the queue is full, so ${count(left)} subtasks go in as jobs end, while sfabric web runs`);
  if (!submitted) return notice(`batch ${id} was already submitted, and nothing is submitted twice; tick the box to run it again`);
  return el('p.good', `Batch ${id}: submitted ${plural(submitted, 'subtask')}.`);
}

/** @param {BatchStatus} status */
function showProgress({ id, items, items_done: done, subtasks, states, reasons, failures, warnings }) {
  const present = STATES.filter((state) => states[state]);
  byId('progress-title').textContent = `Batch ${id}`;
  Object.assign(byId('retry'), { value: id, hidden: !states.failed && !states.unsubmitted });
  byId('progress').replaceChildren(
    el('p', el('b.big', `${Math.floor(100 * done / items)}%`), ` ${count(done)} of ${plural(items, 'item')} done`),
    meter(...present.map((state) => /** @type {[string, number]} */ ([state, states[state] / subtasks]))),
    el('p.keys', ...present.map((state) => key(state, `${count(states[state])} ${state}`))),
    ...Object.entries(reasons ?? {}).map(([reason, pending]) => muted(`${count(pending)} pending with the reason ${reason}`)),
    ...(warnings ?? []).map(notice),
    failures.length ? table(['Failed subtask', 'Items', 'Job', 'Why'], failures.map((f) => [String(f.subtask), `${f.first}–${f.last}`, f.job, f.why])) : '',
    more({ rows: failures, total: states.failed }));
}
