-- A custom kernel's name means the source that a job brought last. Every earlier job counts.
ALTER TABLE jobs ADD brings_kernels INTEGER NOT NULL DEFAULT 1;
CREATE INDEX job_items_by_workload ON job_items (workload_id);
