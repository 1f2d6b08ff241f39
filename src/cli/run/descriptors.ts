// A shell can give `run` further descriptors, as with `3<file`. Node would not hand them on by itself.
import { fstatSync, lstatSync, type Stats } from "node:fs";
import { namesIn } from "../../system/files.ts";

const FIRST_EXTRA_FD = 3;

interface Descriptor {
  fd: number;
  stats: Stats;
  /** The mode of its link in /dev/fd. On Linux, that tells which end of a pipe this is. */
  linkMode: number;
}

/** Undefined for a descriptor that is closed, such as the one that listed /dev/fd. */
function inspect(fd: number): Descriptor | undefined {
  try {
    return { fd, stats: fstatSync(fd), linkMode: lstatSync(`/dev/fd/${fd}`).mode };
  } catch {
    return undefined;
  }
}

/** Node's own descriptors are pipes of which it holds both ends, and special kinds such as epoll. */
function isInherited({ stats, linkMode }: Descriptor, open: Descriptor[]): boolean {
  if (!stats.isFIFO()) return stats.isFile() || stats.isSocket() || stats.isCharacterDevice();
  const holdsOtherEnd = open.some((other) => other.stats.ino === stats.ino && other.linkMode !== linkMode);
  return !holdsOtherEnd;
}

/** The child's `stdio` from descriptor 3 up: each inherited one at its own number, and "ignore" in the gaps. */
export function inheritedDescriptors(): (number | "ignore")[] {
  const open = namesIn("/dev/fd")
    .map(Number)
    .filter((fd) => fd >= FIRST_EXTRA_FD)
    .map(inspect)
    .filter((descriptor) => descriptor !== undefined);
  const inherited = open.filter((descriptor) => isInherited(descriptor, open)).map(({ fd }) => fd);
  const highest = Math.max(0, ...inherited);
  const stdio: (number | "ignore")[] = [];
  for (let fd = FIRST_EXTRA_FD; fd <= highest; fd++) stdio.push(inherited.includes(fd) ? fd : "ignore");
  return stdio;
}
