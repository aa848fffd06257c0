// Makes npm's packages from the archives of scripts/release: one for each archive, and `approvald`, which picks one.
//
//   node scripts/npm/pack.mjs DIR ARCHIVE...      REPOSITORY, if set, is the address of the source

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";

/** @type {Record<string, { os: string, cpu: string, libc?: string[] }>} */
const PLATFORMS = {
  "x86_64-unknown-linux-gnu": { os: "linux", cpu: "x64", libc: ["glibc"] },
  "aarch64-unknown-linux-gnu": { os: "linux", cpu: "arm64", libc: ["glibc"] },
  "x86_64-apple-darwin": { os: "darwin", cpu: "x64" },
  "aarch64-apple-darwin": { os: "darwin", cpu: "arm64" },
};

const checkout = fileURLToPath(new URL("../..", import.meta.url));

/** @param {{ os: string, cpu: string }} platform */
const nameFor = ({ os, cpu }) => `approvald-${os}-${cpu}`;

/** @param {string} archive */
function identify(archive) {
  const target = Object.keys(PLATFORMS).find((target) => archive.endsWith(`-${target}.tar.gz`));
  const platform = target && PLATFORMS[target];
  if (!platform) throw new Error(`${archive} is not an archive from scripts/release`);
  const top = path.basename(archive, ".tar.gz");
  return { archive, top, platform, version: top.slice("approvald-".length, -`-${target}`.length) };
}

/** @param {string} into @param {object} manifest @param {(folder: string) => void} fill */
function pack(into, manifest, fill) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "approvald-npm-"));
  const repository = process.env.REPOSITORY && { type: "git", url: `git+${process.env.REPOSITORY}.git` };
  const whole = { ...manifest, license: "MIT OR Apache-2.0", repository };
  fs.writeFileSync(path.join(folder, "package.json"), JSON.stringify(whole, null, 2));
  for (const file of ["LICENSE-MIT", "LICENSE-APACHE"]) fs.copyFileSync(path.join(checkout, file), path.join(folder, file));
  fill(folder);
  execFileSync("npm", ["pack", "--silent", "--pack-destination", into], { cwd: folder, stdio: "inherit" });
  fs.rmSync(folder, { recursive: true });
}

const [directory, ...names] = process.argv.slice(2);
const archives = names.map(identify);
const [version, ...otherVersions] = new Set(archives.map(({ version }) => version));
if (!directory || !version || otherVersions.length > 0) throw new Error("give a folder, then archives of one version");
const into = path.resolve(directory);
fs.mkdirSync(into, { recursive: true });

for (const { archive, top, platform } of archives) {
  const { os, cpu, libc } = platform;
  const description = `approvald's programs for ${os} on ${cpu}`;
  pack(into, { name: nameFor(platform), version, description, os: [os], cpu: [cpu], libc, preferUnplugged: true }, (folder) =>
    execFileSync("tar", ["-xzf", archive, "-C", folder, "--strip-components", "1", `${top}/bin`]),
  );
}

const manifest = {
  name: "approvald",
  version,
  description: "Holds a coding agent's risky calls until a person signs for them",
  bin: { approvald: "approvald.mjs" },
  engines: { node: ">=18" },
  optionalDependencies: Object.fromEntries(archives.map(({ platform }) => [nameFor(platform), version])),
};
pack(into, manifest, (folder) => {
  fs.copyFileSync(path.join(checkout, "scripts/npm/approvald.mjs"), path.join(folder, "approvald.mjs"));
  fs.copyFileSync(path.join(checkout, "README.md"), path.join(folder, "README.md"));
});
