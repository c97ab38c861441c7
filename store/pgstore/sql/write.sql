-- Write each row over the record that it expects, or over none if it may, and return the
-- keys that were written. They must come in order, so that batches cannot deadlock.
--
-- Each row is judged on the statement's snapshot, which takes no lock, so one that is
-- refused writes nothing. It is all one statement so that no row is locked until the
-- whole batch has arrived.
INSERT INTO {table} AS latest
       (key, format, state, owner, fingerprint, expires_at, lease_ends_at, void_at, started_at, operation, request_id, answer)
SELECT key, {format}, state, owner, fingerprint, expires_at, now() + lease, now() + life, started_at, operation, request_id, answer
FROM (SELECT unnest($1::bytea[]) AS key, unnest($2::text[]) AS state, unnest($3::bigint[]) AS owner,
             unnest($4::bytea[]) AS fingerprint, unnest($5::timestamptz[]) AS expires_at,
             unnest($6::interval[]) AS lease, unnest($7::interval[]) AS life, unnest($8::timestamptz[]) AS started_at,
             unnest($9::bytea[]) AS operation, unnest($10::bytea[]) AS request_id, unnest($11::bytea[]) AS answer,
             unnest($12::bigint[]) AS over_owner, unnest($13::text[]) AS over_state, unnest($14::bool[]) AS over_none) c
WHERE coalesce((SELECT (format, owner, state) = ({format}, c.over_owner, c.over_state) FROM ({records}) r WHERE r.key = c.key), over_none)
ON CONFLICT (key) DO UPDATE
SET (format, state, owner, fingerprint, expires_at, lease_ends_at, void_at, started_at, operation, request_id, answer) =
    (excluded.format, excluded.state, excluded.owner, excluded.fingerprint, excluded.expires_at, excluded.lease_ends_at,
     excluded.void_at, excluded.started_at, excluded.operation, excluded.request_id, excluded.answer)
-- The subquery sees the snapshot: the row must still be the version that was judged.
WHERE latest.ctid = (SELECT ctid FROM {table} WHERE key = excluded.key)
RETURNING key
