// Loaded into a server before its own code. It numbers each write to the disk and each child process, and at the
// step that FAULT names ("kill 7") makes that fault happen. "count" only reports the steps, and "wake PID" lets a
// stopped server go on while this one is half way through its change.
const childProcess = require("node:child_process");
const fs = require("node:fs");

const [fault, at] = process.env.FAULT.split(" ");
const { writeFileSync, writeSync } = fs;
const pause = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
let [step, placed] = [0, 0];
let requestId;

const emit = process.stdin.emit.bind(process.stdin);
process.stdin.emit = (event, chunk) => {
  if (event === "data" && chunk.includes("tools/call")) requestId = JSON.parse(chunk).id;
  return emit(event, chunk);
};

/** Whether this is the step to spoil. */
function reach(what) {
  if (requestId === undefined) return false;
  if (fault === "count") writeSync(2, `step ${what}\n`);
  if (fault === "wake") {
    if (what.endsWith("in store") && ++placed === 2 && process.kill(Number(at), "SIGCONT")) pause(100);
    return false;
  }
  if (step++ !== Number(at)) return false;
  if (fault === "kill") process.kill(process.pid, "SIGKILL");
  if (fault === "stop" && writeSync(2, "stopping\n")) process.kill(process.pid, "SIGSTOP");
  if (fault === "cancel") {
    const cancellation = { jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId } };
    emit("data", Buffer.from(`${JSON.stringify(cancellation)}\n`));
  }
  return true;
}

for (const name of ["writeFileSync", "copyFileSync", "mkdirSync", "renameSync", "rmSync", "rmdirSync"]) {
  const real = fs[name];
  fs[name] = (path, ...rest) => {
    const isInStore = name === "renameSync" && [path, rest[0]].some((end) => /\/store\/(?!\.unix)/.test(end));
    const isRescue = name === "renameSync" && rest[0].includes("/rescued/");
    const isSpoiled = reach(`${name}${isInStore ? " in store" : ""}${isRescue ? " into rescued" : ""}`);
    // A full disk stays full for new data. A rename needs room only now and then.
    const isFull = name.endsWith("FileSync") ? step > Number(at) : isSpoiled && !name.startsWith("rm");
    if (fault !== "full" || !isFull) return real(path, ...rest);
    if (name === "writeFileSync") writeFileSync(path, rest[0].slice(0, rest[0].length / 2));
    throw Object.assign(new Error("no space"), { code: "ENOSPC" });
  };
}

const { spawn } = childProcess;
childProcess.spawn = (program, args, options) => {
  const isSpoiled = reach(`spawn ${program}`);
  if (isSpoiled && fault === "hang") return spawn("sleep", ["100"], options);
  const child = spawn(program, args, options);
  // The delay varies with the step, so that some die at once and some half way.
  if (isSpoiled && fault === "child") setTimeout(() => child.kill("SIGKILL"), step % 5);
  if (isSpoiled && fault === "killall") {
    pause(0.5 + (step % 6) / 2);
    for (const pid of [-child.pid, process.pid]) process.kill(pid, "SIGKILL");
  }
  return child;
};
