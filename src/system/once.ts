/** Remembers a lookup for as long as it succeeds. */
export function once<T>(lookUp: () => Promise<T>): () => Promise<T> {
  let known: Promise<T> | undefined;
  return () => {
    known ??= lookUp().catch((error: unknown) => {
      known = undefined;
      throw error;
    });
    return known;
  };
}
