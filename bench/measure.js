export async function elapsed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export function median(times) {
  return times.toSorted((a, b) => a - b)[times.length >> 1];
}

export function figure(value) {
  return value.toFixed(value < 10 ? 2 : value < 100 ? 1 : 0);
}

export function printRow(...cells) {
  console.log(`| ${cells.join(" | ")} |`);
}

export function printHeading(title, ...columns) {
  console.log(`\n### ${title}\n`);
  printRow(...columns);
  printRow(...columns.map(() => "---"));
}

/** Runs both sides in turn, `rounds` times, and gives their medians. */
export async function sideBySide(rounds, ours, theirs) {
  const times = [[], []];
  for (let round = 0; round < rounds; round++) {
    times[0].push(await elapsed(() => ours(round)));
    if (theirs) times[1].push(await elapsed(() => theirs(round)));
  }
  return times.map(median);
}

/** Runs all rounds of one side, and then those of the other. */
async function oneByOne(rounds, ours, theirs) {
  return [(await sideBySide(rounds, ours))[0], (await sideBySide(rounds, theirs))[0]];
}

/** One row: the server beside `pass`. `scale` multiplies a `pass` figure that was taken on a sample. */
export async function compare(server, label, { rounds = 1, scale = 1, isInTurn = true }, ours, theirs) {
  const before = await server.counts();
  const [our, their] = await (isInTurn ? sideBySide : oneByOne)(rounds, ours, theirs);
  const after = await server.counts();
  const each = (key) => Number(((after[key] - before[key]) / rounds).toFixed(1));
  const versus = theirs
    ? [`${figure(their * scale)}${scale === 1 ? "" : " (scaled)"}`, `${figure((their * scale) / our)}x`]
    : ["", ""];
  printRow(label, figure(our), ...versus, each("privateKey"), each("children"), after.megabytes.toFixed(0));
  return our;
}
