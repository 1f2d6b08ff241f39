interface Lookup<Key, Value> {
  get(key: Key): Value | undefined;
  set(key: Key, value: Value): unknown;
  has(key: Key): boolean;
}

/** The value under `key`, which is made and stored first if there is none. */
export function cached<Key, Value>(known: Lookup<Key, Value>, key: Key, make: () => NoInfer<Value>): Value {
  if (!known.has(key)) known.set(key, make());
  return known.get(key)!;
}

/** Remembers a lookup for as long as it succeeds. */
export function once<T>(lookUp: () => Promise<T>): () => Promise<T> {
  let known: Promise<T> | undefined;
  return () =>
    (known ??= lookUp().catch((error: unknown) => {
      known = undefined;
      throw error;
    }));
}

export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) cached(groups, keyOf(item), () => []).push(item);
  return groups;
}
