// @ts-check
// Calls to the server.
import { notice } from './dom.js';

const token = new URLSearchParams(location.search).get('token') ?? '';

/** @param {string} path @param {Record<string, string>} query @param {RequestInit} init */
async function call(path, query, init) {
  const reply = await fetch(`api/${path}?${new URLSearchParams({ ...query, token })}`, init).catch(() => {
    throw new Error('sfabric web does not answer; start it again, and open the address that it prints');
  });
  if (reply.ok) return reply.json();
  throw new Error(reply.status === 422 ? (await reply.json()).error : await reply.text());
}

/**
 * @template {keyof Replies} Path
 * @param {Path} path @param {Record<string, string>} [query] @param {AbortSignal} [signal] @returns {Promise<Replies[Path]>}
 */
export const get = (path, query = {}, signal) => call(path, query, { signal });

/**
 * @template {keyof Actions} Path
 * @param {Path} path @param {Record<string, string>} query @param {object} [body] @returns {Promise<Actions[Path]>}
 */
export const post = (path, query, body) => call(path, query, { method: 'POST', body: JSON.stringify(body) });

/** @param {unknown} error */
export const problem = (error) => notice(error instanceof Error ? error.message : String(error));
