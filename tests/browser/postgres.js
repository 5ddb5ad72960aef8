// A real PostgreSQL server. The first test of a file that needs it starts it, and each test gets its own database.

import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { promisify } from "node:util";

/** Debian keeps PostgreSQL's programs out of PATH, in a folder for each version. */
const DEBIAN = "/usr/lib/postgresql";
const newest = existsSync(DEBIAN) && readdirSync(DEBIAN).sort().at(-1);
const PROGRAMS = process.env.LOCKSTOCK_TEST_POSTGRES ?? (newest ? join(DEBIAN, newest, "bin") : "");

/** PostgreSQL refuses to run as root. */
const idOfPostgres = (flag) => Number(execFileSync("id", [flag, "postgres"]));
const USER = process.getuid() === 0 ? { uid: idOfPostgres("-u"), gid: idOfPostgres("-g") } : null;

const run = (program, ...flags) => promisify(execFile)(join(PROGRAMS, program), flags, { cwd: "/", ...USER });

let folder;
let server;
let databases = 0;

after(async () => {
  if (!folder) return;
  if (existsSync(join(folder, "postmaster.pid"))) await run("pg_ctl", "stop", "--pgdata", folder, "--mode=immediate");
  rmSync(folder, { recursive: true });
});

async function freePort() {
  const listener = createServer();
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const { port } = listener.address();
  await once(listener.close(), "close");
  return port;
}

/** Starts the server, and returns its address. */
async function start() {
  folder = mkdtempSync(join(tmpdir(), "postgres-"));
  if (USER) chownSync(folder, USER.uid, USER.gid);
  await run("initdb", "--username=postgres", "--auth=trust", "--no-locale", "--encoding=UTF8", "--no-sync", folder);
  const port = await freePort();
  const settings = ["listen_addresses = '127.0.0.1'", `port = ${port}`, "unix_socket_directories = ''", "fsync = off"];
  appendFileSync(join(folder, "postgresql.conf"), settings.join("\n"));
  await run("pg_ctl", "start", "--pgdata", folder, "--log", join(folder, "log"));
  const address = `127.0.0.1:${port}`;
  await run("psql", `postgres://postgres@${address}`, "--command", "CREATE ROLE lockstock LOGIN CREATEDB");
  return address;
}

/** Makes an empty database, and returns the flags that serve it. */
export async function postgresStore() {
  server ??= start();
  const url = `postgres://lockstock@${await server}`;
  const database = `test_${++databases}`;
  await run("psql", `${url}/postgres`, "--command", `CREATE DATABASE ${database}`);
  // No test here restarts the server, so none needs to wait for the disk or for the check for lost writes.
  return ["--postgres-url", `${url}/${database}`, "--allow-volatile", "--loss-check-time", "0s"];
}
