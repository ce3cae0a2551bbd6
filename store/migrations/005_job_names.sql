-- An earlier job is named after its first workload, as a new one is that comes without a name.
ALTER TABLE jobs ADD name TEXT NOT NULL DEFAULT '';
UPDATE jobs SET name = coalesce(
  (SELECT substr(text, 1, 160) FROM job_items JOIN workloads ON workloads.id = workload_id
   WHERE job_id = jobs.id AND position = 0),
  substr(unplaced, 1, min(160, instr(unplaced, ' count=') - 1)));
UPDATE jobs SET name = name || ' and ' || (total - 1) || ' more'
FROM (SELECT id, (SELECT count(DISTINCT workload_id) FROM job_items WHERE job_id = jobs.id) +
                 length(unplaced) - length(replace(unplaced, char(10), '')) AS total
      FROM jobs) AS counted
WHERE counted.id = jobs.id AND total > 1;
