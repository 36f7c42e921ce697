/** Localizes timestamps and applies live updates. Unchanged elements are kept, which preserves any text selection. */
export const SCRIPT = `
function formatDate(date) {
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : 'numeric';
  return date.toLocaleString(undefined, { year, month: 'short', day: 'numeric', hour: 'numeric', minute: '2-digit' });
}
function localizeTimes(root) {
  for (const time of root.querySelectorAll('time')) time.textContent = formatDate(new Date(time.dateTime));
  return root;
}
localizeTimes(document);

function subscribeToUpdates({ url, version, order }) {
  const pulse = document.getElementById('pulse');
  let elements = new Map();
  for (const [list, ids] of Object.entries(order)) {
    ids.forEach((id, i) => elements.set(id, document.getElementById(list).children[i]));
  }

  function createElement(markup) {
    const template = document.createElement('template');
    template.innerHTML = markup;
    return localizeTimes(template.content).firstElementChild;
  }

  function applySnapshot(snapshot) {
    const ids = Object.values(snapshot.order).flat();
    const next = new Map(ids.map((id) => [id, elements.get(id) ?? createElement(snapshot.parts[id])]));
    for (const [id, element] of elements) if (!next.has(id)) element.remove();
    for (const [name, ids] of Object.entries(snapshot.order)) {
      const list = document.getElementById(name);
      ids.forEach((id, i) => list.children[i] === next.get(id) || list.insertBefore(next.get(id), list.children[i] ?? null));
    }
    elements = next;
    version = snapshot.version;
  }

  function connect(delay) {
    const source = new EventSource(url + '?version=' + version);
    source.onopen = () => {
      delay = 1000;
      pulse.className = pulse.textContent = 'live';
    };
    source.onmessage = ({ data }) => applySnapshot(JSON.parse(data));
    source.onerror = () => {
      source.close();
      pulse.className = pulse.textContent = 'reconnecting';
      setTimeout(connect, delay, Math.min(2 * delay, 30000));
    };
  }
  connect(1000);
}
if (document.body.dataset.live) subscribeToUpdates(JSON.parse(document.body.dataset.live));
`;
