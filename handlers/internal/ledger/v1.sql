-- Format 1. Released formats never change: a later one is a file of its own
-- that alters this one.
--
-- Times are Unix milliseconds. seq orders the rows of a table across processes,
-- which ULIDs do only to the millisecond.

CREATE TABLE attempts (
    id      TEXT PRIMARY KEY,
    expires INTEGER NOT NULL,
    result  TEXT NOT NULL
) STRICT;
CREATE INDEX attempts_by_expiry ON attempts (expires);

CREATE TABLE tokens (
    hash         BLOB PRIMARY KEY,
    organisation TEXT NOT NULL,
    user         TEXT NOT NULL,
    expires      INTEGER NOT NULL
) STRICT;
CREATE INDEX tokens_by_expiry ON tokens (expires);

CREATE TABLE conversions (
    seq             INTEGER PRIMARY KEY AUTOINCREMENT,
    id              TEXT NOT NULL UNIQUE,
    organisation    TEXT NOT NULL,
    affiliate_id    TEXT NOT NULL,
    amount_cents    INTEGER NOT NULL,
    currency        TEXT NOT NULL,
    status          TEXT NOT NULL,
    source_event_id TEXT,
    UNIQUE (organisation, source_event_id)
) STRICT;
CREATE INDEX conversions_by_organisation ON conversions (organisation);

CREATE TABLE clicks (
    id   TEXT PRIMARY KEY,
    code TEXT NOT NULL
) STRICT;

CREATE TABLE events (
    id              TEXT PRIMARY KEY,
    provider        TEXT NOT NULL,
    source_event_id TEXT NOT NULL,
    UNIQUE (provider, source_event_id)
) STRICT;

CREATE TABLE balances (
    seq     INTEGER PRIMARY KEY,
    account TEXT NOT NULL,
    asset   TEXT NOT NULL,
    amount  INTEGER NOT NULL CHECK (amount >= 0),
    UNIQUE (account, asset)
) STRICT;

CREATE TABLE deposits (
    seq     INTEGER PRIMARY KEY,
    id      TEXT NOT NULL UNIQUE,
    account TEXT NOT NULL,
    asset   TEXT NOT NULL,
    chain   TEXT NOT NULL,
    address TEXT NOT NULL
) STRICT;
CREATE INDEX deposits_by_account ON deposits (account);

CREATE TABLE withdrawals (
    seq     INTEGER PRIMARY KEY,
    id      TEXT NOT NULL UNIQUE,
    account TEXT NOT NULL,
    asset   TEXT NOT NULL,
    amount  INTEGER NOT NULL CHECK (amount > 0),
    address TEXT NOT NULL
) STRICT;
CREATE INDEX withdrawals_by_account ON withdrawals (account);

CREATE TABLE charges (
    seq      INTEGER PRIMARY KEY,
    id       TEXT NOT NULL UNIQUE,
    account  TEXT NOT NULL,
    amount   INTEGER NOT NULL CHECK (amount > 0),
    currency TEXT NOT NULL
) STRICT;
CREATE INDEX charges_by_account ON charges (account);

CREATE TABLE deliveries (
    seq       INTEGER PRIMARY KEY,
    id        TEXT NOT NULL UNIQUE,
    account   TEXT NOT NULL,
    charge_id TEXT NOT NULL,
    attempts  INTEGER NOT NULL
) STRICT;
CREATE INDEX deliveries_by_account ON deliveries (account);
