-- The format of a snapshot. A deployed libhone must read those of later releases, so tables and
-- columns are only ever added. Readers pass over the rows that they cannot parse.

CREATE TABLE targets (
  name     TEXT NOT NULL UNIQUE,
  backend  TEXT NOT NULL,
  model    TEXT NOT NULL,
  core     TEXT NOT NULL,
  isa      TEXT NOT NULL,
  threads  INTEGER NOT NULL,
  emulated INTEGER NOT NULL,
  l2_bytes INTEGER NOT NULL,
  units    INTEGER NOT NULL
);

CREATE TABLE finalists (
  workload        TEXT NOT NULL,
  target          TEXT NOT NULL,
  cache           TEXT NOT NULL,
  place           INTEGER NOT NULL,
  family          TEXT NOT NULL,
  config          TEXT NOT NULL,
  time_us         REAL NOT NULL,
  error           REAL NOT NULL,
  program_id      TEXT NOT NULL,
  program_version INTEGER NOT NULL,
  doubt           TEXT NOT NULL,  -- The first snapshots lack this column.
  PRIMARY KEY (workload, target, cache, place)
) WITHOUT ROWID;

-- In `json`, each file's text is replaced by its id in `sources`, since most kernels share them.
-- Of the custom kernels of one name, the source that the name means has the last rows.
CREATE TABLE programs (
  id   TEXT PRIMARY KEY,
  json TEXT NOT NULL
);

CREATE TABLE sources (
  id   TEXT PRIMARY KEY,
  text TEXT NOT NULL
);

-- What timing whole models has settled. The first snapshots lack this table.
CREATE TABLE plans (
  key    TEXT NOT NULL,
  target TEXT NOT NULL,
  job    INTEGER NOT NULL,
  json   TEXT NOT NULL,
  PRIMARY KEY (target, key)
);

-- Prebuilt code. Its Program need not be a finalist's.
CREATE TABLE binaries (
  program_id TEXT PRIMARY KEY,
  digest     TEXT NOT NULL,
  bytes      BLOB NOT NULL
);
