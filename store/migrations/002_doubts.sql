-- Marks the times that cannot be trusted. Of earlier ones, only the spread can tell.
ALTER TABLE trials ADD contended INTEGER NOT NULL DEFAULT 0;
UPDATE trials SET contended = 1 WHERE spread > 0.5;

ALTER TABLE placings ADD doubt TEXT NOT NULL DEFAULT 'none';
UPDATE placings SET doubt = 'contended' WHERE spread > 0.5;
