/** The data of each chart on a page. */
export function chartsIn(page) {
  const decode = (text) => text.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code));
  return [...page.matchAll(/data-chart="([^"]*)"/g)].map(([, data]) => JSON.parse(decode(data)));
}
