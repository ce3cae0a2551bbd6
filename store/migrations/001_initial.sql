CREATE TABLE workloads (
  id   INTEGER PRIMARY KEY,
  text TEXT NOT NULL UNIQUE,  -- Canonical.
  definition TEXT REFERENCES sources  -- Of a custom kernel.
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
  priority    INTEGER NOT NULL,
  created_ms  INTEGER NOT NULL,
  finished_ms INTEGER NOT NULL,  -- 0 while it runs.
  owner       TEXT NOT NULL,
  request_id  TEXT NOT NULL,
  used_seconds  REAL NOT NULL,
  is_private    INTEGER NOT NULL,
  needs_watcher INTEGER NOT NULL,
  unplaced    TEXT NOT NULL,  -- Workloads with their counts, a line each, until it has items.
  awaited     TEXT NOT NULL   -- Its choices of targets until then, as JSON.
) STRICT;
CREATE UNIQUE INDEX jobs_by_request ON jobs (owner, request_id) WHERE request_id != '';

CREATE TABLE job_items (
  job_id      INTEGER NOT NULL REFERENCES jobs,
  position    INTEGER NOT NULL,
  workload_id INTEGER NOT NULL REFERENCES workloads,
  target_id   INTEGER NOT NULL REFERENCES targets,
  count       INTEGER NOT NULL,
  failure     TEXT NOT NULL DEFAULT '',
  note        TEXT NOT NULL DEFAULT '',
  ending      TEXT NOT NULL DEFAULT 'open',
  PRIMARY KEY (job_id, position)
) STRICT;

CREATE TABLE tokens (
  name       TEXT PRIMARY KEY,
  role       TEXT NOT NULL,
  created_ms INTEGER NOT NULL,
  revoked_ms INTEGER NOT NULL,     -- 0 while it is valid.
  digest     TEXT NOT NULL UNIQUE  -- SHA-256 of the secret.
) STRICT;

-- Whose word a measurement rests on.
CREATE TABLE witnesses (
  id            INTEGER PRIMARY KEY,
  worker        TEXT NOT NULL,
  token         TEXT NOT NULL,
  builder       TEXT NOT NULL,
  builder_token TEXT NOT NULL,
  UNIQUE (worker, token, builder, builder_token)
) STRICT;

-- The entries of searches' leases that have no report yet.
CREATE TABLE lent (
  lease      INTEGER NOT NULL,
  entry      INTEGER NOT NULL,
  worker_id  TEXT NOT NULL,
  job_id     INTEGER NOT NULL REFERENCES jobs,
  position   INTEGER NOT NULL,
  family     TEXT NOT NULL,
  config     TEXT NOT NULL,
  program_id TEXT NOT NULL,
  witness_id INTEGER NOT NULL REFERENCES witnesses,
  toolchain  TEXT NOT NULL,
  PRIMARY KEY (lease, entry)
) STRICT, WITHOUT ROWID;

-- The latest times of the workloads that measure a device's roofline.
CREATE TABLE probes (
  workload_id INTEGER NOT NULL REFERENCES workloads,
  target_id   INTEGER NOT NULL REFERENCES targets,
  cache       TEXT NOT NULL,
  time_us     REAL NOT NULL,
  witness_id  INTEGER NOT NULL REFERENCES witnesses,
  PRIMARY KEY (target_id, cache, workload_id)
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
  witness_id   INTEGER NOT NULL REFERENCES witnesses,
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

-- Earlier finals are kept, so that they serve again if a later one is struck out.
CREATE TABLE finals (
  id          INTEGER PRIMARY KEY AUTOINCREMENT,
  workload_id INTEGER NOT NULL REFERENCES workloads,
  target_id   INTEGER NOT NULL REFERENCES targets,
  cache       TEXT NOT NULL,
  witness_id  INTEGER NOT NULL REFERENCES witnesses,
  created_ms  INTEGER NOT NULL
) STRICT;
CREATE INDEX finals_by_problem ON finals (workload_id, target_id, cache);
CREATE INDEX finals_by_target ON finals (target_id);

-- The kernels that kept their place in one of them.
CREATE TABLE placings (
  finals_id       INTEGER NOT NULL REFERENCES finals ON DELETE CASCADE,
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
  witness_id      INTEGER NOT NULL REFERENCES witnesses,  -- Not the finals' if it was carried over.
  PRIMARY KEY (finals_id, place)
) STRICT, WITHOUT ROWID;
CREATE UNIQUE INDEX placings_by_program ON placings (program_id, finals_id);

CREATE VIEW last_finals AS
SELECT * FROM finals WHERE NOT EXISTS (
  SELECT 1 FROM finals AS later WHERE later.workload_id = finals.workload_id
  AND later.target_id = finals.target_id AND later.cache = finals.cache AND later.id > finals.id);

-- What lookup serves.
CREATE VIEW finalists AS
SELECT workload_id, target_id, cache, placings.*
FROM last_finals JOIN placings ON finals_id = last_finals.id;
