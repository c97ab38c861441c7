-- The records of the keys $1, each with its place among them. An answer is left out
-- if it is larger than its room in $2.
SELECT format, state, owner, fingerprint, expires_at, started_at, operation, request_id,
       n - 1, coalesce(length(answer), 0), CASE WHEN length(answer) <= room THEN answer END
FROM unnest($1::bytea[], $2::bigint[]) WITH ORDINALITY AS c (key, room, n),
     -- The limit keeps this a look-up in the index, whatever the statistics say.
     LATERAL (SELECT * FROM ({records}) r WHERE r.key = c.key LIMIT 1) held
