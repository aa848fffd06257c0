#!/usr/bin/env node
// Starts the native `approvald` from this platform's package. No agent's call comes through here: setup registers the
// native hook.

import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { constants } from "node:os";

const platformPackage = `approvald-${process.platform}-${process.arch}`;

/** @param {string} message @returns {never} */
function fail(message) {
  console.error(`approvald: ${message}`);
  process.exit(2);
}

function findProgram() {
  try {
    return createRequire(import.meta.url).resolve(`${platformPackage}/bin/approvald`);
  } catch {
    return fail(
      `the package ${platformPackage} is missing. There are programs for macOS and for Linux with glibc, on x64 and ` +
        "arm64. On one of those, install again without --omit=optional; elsewhere, build from source.",
    );
  }
}

const child = spawn(findProgram(), process.argv.slice(2), { stdio: "inherit" });
// A terminal sends its keys' signals to the program too, so only the others are passed on.
for (const signal of ["SIGINT", "SIGQUIT"]) process.on(signal, () => {});
for (const signal of /** @type {const} */ (["SIGTERM", "SIGHUP"])) process.on(signal, () => child.kill(signal));
child.on("error", (error) => fail(`cannot start the program: ${error.message}`));
child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
