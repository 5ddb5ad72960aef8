// A real PostgreSQL server. The first test of a file that needs it starts it, and each test gets its own database.

import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { promisify } from "node:util";

/** Debian keeps PostgreSQL's programs out of PATH, in a folder for each version. */
const DEBIAN = "/usr/lib/postgresql";
const newest = existsSync(DEBIAN) && readdirSync(DEBIAN).sort().at(-1);
const PROGRAMS = process.env.LOCKSTOCK_TEST_POSTGRES ?? (newest ? join(DEBIAN, newest, "bin") : "");

const run = (program, flags, user) => promisify(execFile)(join(PROGRAMS, program), flags, { cwd: "/", ...user });

let server;
let databases = 0;
let stop;
after(() => stop?.());

/** PostgreSQL refuses to run as root. */
function serverUser() {
  const idOfPostgres = (flag) => Number(execFileSync("id", [flag, "postgres"]));
  return process.getuid() === 0 ? { uid: idOfPostgres("-u"), gid: idOfPostgres("-g") } : null;
}

async function freePort() {
  const listener = createServer();
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const { port } = listener.address();
  await once(listener.close(), "close");
  return port;
}

/** Starts the server, and returns its address. */
async function start() {
  const folder = mkdtempSync(join(tmpdir(), "postgres-"));
  const user = serverUser();
  if (user) chownSync(folder, user.uid, user.gid);
  await run("initdb", ["--username=postgres", "--auth=trust", "--no-locale", "-EUTF8", "--no-sync", folder], user);

  const port = await freePort();
  // With -F it does not wait for the disk, and with an empty -k it has no Unix socket.
  const flags = ["-D", folder, "-h", "127.0.0.1", "-p", `${port}`, "-k", "", "-F"];
  const child = spawn(join(PROGRAMS, "postgres"), flags, { cwd: "/", ...user, stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(child, "exit");
  stop = async () => {
    child.kill("SIGQUIT");
    await exited;
    rmSync(folder, { recursive: true });
  };
  await ready(child);
  const address = `127.0.0.1:${port}`;
  await run("psql", [`postgres://postgres@${address}`, "--command", "CREATE ROLE lockstock LOGIN CREATEDB"]);
  return address;
}

/** Waits until the server's log says that it is ready, and fails with that log if it ends first. */
function ready(child) {
  return new Promise((resolve, reject) => {
    let log = "";
    child.stderr.on("data", (text) => {
      log += text;
      if (log.includes("ready to accept connections")) resolve();
    });
    child.on("close", () => reject(new Error(`PostgreSQL did not start:\n${log}`)));
  });
}

/** Makes an empty database, and returns the flags that serve it. */
export async function postgresStore() {
  server ??= start();
  const url = `postgres://lockstock@${await server}`;
  const database = `test_${++databases}`;
  await run("psql", [`${url}/postgres`, "--command", `CREATE DATABASE ${database}`]);
  // No test here restarts the server, so none needs to wait for the disk or for the check for lost writes.
  return ["--postgres-url", `${url}/${database}`, "--allow-volatile", "--loss-check-time", "0s"];
}
