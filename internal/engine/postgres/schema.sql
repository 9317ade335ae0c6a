-- A writer locks its log's row from before it decides until it commits.
CREATE TABLE irin.logs (
    log bytea PRIMARY KEY, -- the SHA-256 of its first line
    key bytea NOT NULL     -- keys/log.pub, by which a new server finds the log
);

CREATE TABLE irin.records (
    log  bytea,
    seq  bigint CHECK (seq >= 0),
    line bytea NOT NULL,   -- as in chain.jsonl, without the LF
    PRIMARY KEY (log, seq)
);

CREATE FUNCTION irin.refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'irin.records is append-only: % is refused', TG_OP;
END
$$;

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON irin.records
    FOR EACH STATEMENT EXECUTE FUNCTION irin.refuse();

-- Also in a session that calls itself a replica.
ALTER TABLE irin.records ENABLE ALWAYS TRIGGER append_only;

-- Files are kept in parts, so that neither side holds a whole one in memory.
CREATE TABLE irin.files (
    log    bytea,
    shelf  text,
    sha256 bytea,
    part   integer,
    data   bytea NOT NULL,
    PRIMARY KEY (log, shelf, sha256, part)
);
