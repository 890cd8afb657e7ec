DECLARE
  parent regclass := {parent};
  wanted record;
  other record;
BEGIN
  FOR wanted IN SELECT * FROM (VALUES
{rows}
  ) AS v (name, low, high) JOIN pg_class ON oid = to_regclass(name) LOOP
    IF NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = wanted.oid AND inhparent = parent) THEN
      RAISE 'tickflake: % exists, but is not a partition of %, which would have none from % to %',
          wanted.name, parent, wanted.low, wanted.high
        USING HINT = 'Rename or attach that table first.';
    ELSIF translate(pg_get_expr(wanted.relpartbound, wanted.oid), '''', '')
        <> format('FOR VALUES FROM (%s) TO (%s)', wanted.low, wanted.high) THEN
      RAISE 'tickflake: the partition % is %, not from % to %',
          wanted.name, pg_get_expr(wanted.relpartbound, wanted.oid), wanted.low, wanted.high
        USING HINT = 'Use the --tz and the --layout that it was made with.';
    END IF;
  END LOOP;

  -- A gap of under a day beside the new partitions comes from another time zone.
  FOR other IN
    WITH bounds AS (
      SELECT oid::regclass AS name, pg_get_expr(relpartbound, oid) AS text
      FROM pg_class JOIN pg_inherits ON inhrelid = oid WHERE inhparent = parent),
    ends AS (
      SELECT *, substring(text FROM 'FROM [(]''?([0-9]+)')::numeric AS low, substring(text FROM 'TO [(]''?([0-9]+)')::numeric AS high
      FROM bounds)
    (SELECT *, {first} - high AS gap FROM ends WHERE high <= {first} ORDER BY high DESC LIMIT 1) UNION ALL
    (SELECT *, low - {last} FROM ends WHERE low >= {last} ORDER BY low LIMIT 1)
  LOOP
    IF other.gap > 0 AND other.gap < {day} THEN
      RAISE 'tickflake: the partition % is %, and the new ones are from {first} to {last}, which leaves a gap', other.name, other.text
        USING HINT = 'Use the --tz and the --layout that it was made with.';
    END IF;
  END LOOP;
END
