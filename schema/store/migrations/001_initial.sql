CREATE TABLE workloads (
  id   INTEGER PRIMARY KEY,
  text TEXT NOT NULL UNIQUE  -- Canonical.
) STRICT;

CREATE TABLE targets (
  id       INTEGER PRIMARY KEY,
  name     TEXT NOT NULL UNIQUE,
  backend  TEXT NOT NULL,
  model    TEXT NOT NULL,
  core     TEXT NOT NULL,
  isa      TEXT NOT NULL,
  threads  INTEGER NOT NULL,
  emulated INTEGER NOT NULL,
  l2_bytes INTEGER NOT NULL,
  units    INTEGER NOT NULL
) STRICT;

CREATE TABLE jobs (
  id          INTEGER PRIMARY KEY AUTOINCREMENT,
  state       TEXT NOT NULL,
  message     TEXT NOT NULL,
  cache       TEXT NOT NULL,
  max_error   REAL,  -- NULL for each output type's default.
  family      TEXT NOT NULL,
  strategy    TEXT NOT NULL,
  seed        INTEGER NOT NULL,
  trials      INTEGER NOT NULL,
  seconds     REAL NOT NULL,
  early_stop  INTEGER NOT NULL,
  created_ms  INTEGER NOT NULL,
  finished_ms INTEGER
) STRICT;

CREATE TABLE job_items (
  job_id      INTEGER NOT NULL REFERENCES jobs,
  position    INTEGER NOT NULL,
  workload_id INTEGER NOT NULL REFERENCES workloads,
  target_id   INTEGER NOT NULL REFERENCES targets,
  count       INTEGER NOT NULL,
  failure     TEXT NOT NULL DEFAULT '',
  note        TEXT NOT NULL DEFAULT '',
  PRIMARY KEY (job_id, position)
) STRICT;

-- Every measurement, failed ones too. The figures are NULL where there are none.
CREATE TABLE trials (
  id           INTEGER PRIMARY KEY AUTOINCREMENT,
  job_id       INTEGER NOT NULL REFERENCES jobs,
  workload_id  INTEGER NOT NULL REFERENCES workloads,
  target_id    INTEGER NOT NULL REFERENCES targets,
  cache        TEXT NOT NULL,
  phase        TEXT NOT NULL,
  family       TEXT NOT NULL,
  config       TEXT NOT NULL,
  program_id   TEXT NOT NULL,
  status       TEXT NOT NULL,
  reason       TEXT NOT NULL,
  time_us      REAL,
  spread       REAL,
  uncertainty  REAL,
  error        REAL,
  yardstick_id TEXT NOT NULL,
  yardstick_us REAL,
  mhz          REAL,
  celsius      REAL,
  governor     TEXT NOT NULL,
  throttled    INTEGER NOT NULL,
  worker       TEXT NOT NULL,
  toolchain    TEXT NOT NULL,
  created_ms   INTEGER NOT NULL
) STRICT;
CREATE INDEX trials_by_problem ON trials (workload_id, target_id, cache);
CREATE INDEX trials_by_job ON trials (job_id, workload_id, target_id, phase);

CREATE TABLE sources (
  id   TEXT PRIMARY KEY,  -- The digest of the text.
  text TEXT NOT NULL
) STRICT;

-- Every kernel that has been a finalist. In `json`, each file's text is replaced by its id in `sources`.
CREATE TABLE programs (
  id   TEXT PRIMARY KEY,
  json TEXT NOT NULL
) STRICT;

-- What lookup serves: the kernels that kept their place in a problem's last finals.
CREATE TABLE finalists (
  workload_id     INTEGER NOT NULL REFERENCES workloads,
  target_id       INTEGER NOT NULL REFERENCES targets,
  cache           TEXT NOT NULL,
  place           INTEGER NOT NULL,  -- From 1. By time, but an incumbent keeps a near tie.
  program_id      TEXT NOT NULL REFERENCES programs,
  family          TEXT NOT NULL,
  config          TEXT NOT NULL,
  time_us         REAL NOT NULL,
  spread          REAL NOT NULL,
  error           REAL NOT NULL,
  default_time_us REAL,
  vendor          TEXT NOT NULL,  -- Empty if no vendor's library was timed.
  vendor_time_us  REAL,
  toolchain       TEXT NOT NULL,
  PRIMARY KEY (workload_id, target_id, cache, program_id)
) STRICT;
CREATE INDEX finalists_by_target ON finalists (target_id, place);
