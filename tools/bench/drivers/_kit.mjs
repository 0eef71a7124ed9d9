// What the drivers on Node share. They are called as those in Python are, and report the same.
import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";

export const API_KEY = "unused";
export const INSTRUCTIONS = "You are a helpful assistant.";
export const LOOKUP = "Look up the value stored under a key.";
export const MAX_TURNS = 10_000;

const RESULT = "RESULT:".padEnd(1020, "x") + ":END";
const WARM_UPS = 300; // Enough for the JIT to settle, as it has in a server.
const MODELS = new Map([
  ["cold", "text-20"],
  ["stream", "text-20000"],
  ["paced", "paced-2000"],
  ["loop50", "loop-50"],
  ["loop500", "loop-500"],
  ["bigargs", "bigargs-204800"],
  ["fanout", "slow-5"],
  ["eager", "eager-1000"],
]);

const nothingSeen = () => ({ text_chars: 0, tool_calls: 0, key_chars: 0 });
let seen = nothingSeen();

export function onText(delta) {
  seen.text_chars += delta.length;
}

export async function lookup(key) {
  seen.tool_calls++;
  seen.key_chars += key.length;
  if (key === "sleep") await sleep(1000);
  return RESULT;
}

async function peakRssMb() {
  const [, kibibytes] = (await readFile("/proc/self/status", "latin1")).match(/VmHWM:\s+(\d+)/);
  return (kibibytes * 1024) / 1e6;
}

async function measure(workload, converse) {
  if (workload !== "cold") {
    for (let left = WARM_UPS; left; left--) await converse("WARMUP");
    seen = nothingSeen();
    gc();
  }
  const prompts = Array(workload === "fanout" ? 200 : 1).fill("Go.");
  const cpuBefore = process.cpuUsage();
  const began = performance.now();
  await Promise.all(prompts.map((prompt) => converse(prompt)));
  const cpu = process.cpuUsage(cpuBefore);
  const times = { cpu_s: (cpu.user + cpu.system) / 1e6, wall_s: (performance.now() - began) / 1e3 };
  return { ...times, rss_mb: await peakRssMb(), ...seen };
}

/** `build(baseUrl, model)` gives a function that streams one conversation from its prompt. */
export async function main(build) {
  const [workload, baseUrl] = process.argv.slice(-2);
  if (new URL(baseUrl).hostname !== "127.0.0.1") throw new Error("The URL must be on 127.0.0.1.");
  const model = MODELS.get(workload);
  const report = model ? await measure(workload, build(baseUrl, model)) : { unsupported: true };
  console.log(JSON.stringify(report));
}
