// @ts-check
// Calls to the server, and their repetition.
import { byId, notice } from './dom.js';

const token = new URLSearchParams(location.search).get('token') ?? '';

/** @param {string} path @param {Record<string, string>} query @param {RequestInit} [init] */
async function call(path, query, init) {
  const reply = await fetch(`api/${path}?${new URLSearchParams({ ...query, token })}`, init).catch(() => {
    throw new Error('sfabric web does not answer; start it again, and open the address that it prints');
  });
  if (reply.ok) return reply.json();
  throw new Error(reply.status === 422 ? (await reply.json()).error : await reply.text());
}

/**
 * @template {keyof Replies} Path
 * @param {Path} path @param {Record<string, string>} [query] @returns {Promise<Replies[Path]>}
 */
export const get = (path, query = {}) => call(path, query);

/** @param {'batches' | 'retry'} path @param {Record<string, string>} query @param {object} [body] @returns {Promise<Receipt>} */
export const post = (path, query, body) => call(path, query, { method: 'POST', body: JSON.stringify(body) });

/** @param {unknown} error */
export const problem = (error) => notice(error instanceof Error ? error.message : String(error));

/**
 * Keeps a panel fresh while it can be seen, and says in `#NAME-problem` when it
 * cannot. A slow answer lengthens the pause, which spares a busy slurmctld.
 * @template Value
 * @param {string} name @param {number} seconds
 * @param {() => Promise<Value>} load @param {(value: Value) => void} show
 * @returns {() => Promise<void>} refreshes it at once
 */
export function feed(name, seconds, load, show) {
  const box = byId(`${name}-problem`);
  let latest = 0, timer = 0, shown = '';
  async function refresh() {
    const turn = ++latest, began = performance.now();
    clearTimeout(timer);
    if (document.hidden || box.closest('[hidden]')) return;
    const outcome = await load().then((value) => ({ value }), (error) => ({ error }));
    if (turn !== latest) return;
    timer = setTimeout(refresh, Math.max(1000 * seconds, Math.min(10 * (performance.now() - began), 60000)));
    const text = 'value' in outcome ? JSON.stringify(outcome.value) : String(outcome.error);
    if (text === shown) return; // a redraw would lose the user's focus and selection
    shown = text;
    box.replaceChildren(...('error' in outcome ? [problem(outcome.error)] : []));
    if ('value' in outcome) show(outcome.value);
  }
  document.addEventListener('visibilitychange', refresh);
  document.addEventListener('tabchange', refresh);
  return refresh;
}

/** Waits for a pause in typing. @param {HTMLElement} input @param {() => void} action */
export function afterTyping(input, action) {
  let timer = 0;
  input.addEventListener('input', () => {
    clearTimeout(timer);
    timer = setTimeout(action, 250);
  });
}
