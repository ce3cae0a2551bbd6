-- What timing whole models has settled, as schema/plan_record.h has it.
CREATE TABLE plans (
  key    TEXT NOT NULL,
  target TEXT NOT NULL,
  job    INTEGER NOT NULL,
  json   TEXT NOT NULL,
  PRIMARY KEY (target, key)
) STRICT;
