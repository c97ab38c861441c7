-- One page of records: the next $2 after the key $1.
SELECT format, state, owner, fingerprint, expires_at, started_at, operation, request_id, key
FROM ({records}) r
WHERE key > $1
ORDER BY key
LIMIT $2
