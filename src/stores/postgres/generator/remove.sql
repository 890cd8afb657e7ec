DECLARE
  home text := coalesce({schema}, current_schema());
  prefix text := {prefix};
  callers_timeout text := current_setting('lock_timeout');
  installed text;
  settings text;
  own text;
  kept text;
  pools regclass;
  pool_name text;
  node text;
  head text;
  end_ms bigint;
  n int := 0;
BEGIN
{names}  IF installed IS NULL THEN
    RAISE NOTICE 'tickflake: % is not installed', format(own, 'next_id');
    RETURN;
  END IF;
  node := substring(installed FROM '^node=([0-9]+)');
  pool_name := substring(installed FROM '^[^ ]+ [^ ]+ pool=(.*)');
  PERFORM set_config('lock_timeout', '5s', true);

  -- This fails while a column's default calls the function.
  SET LOCAL client_min_messages = warning;
  EXECUTE format('DROP FUNCTION IF EXISTS %s, %s, %s, %s, %s',
    format(own, 'next_id'), format(own, 'word_to_id'), format(own, 'open_tick'), format(own, 'grant'), format(own, 'settings'));
  -- This waits for every transaction that has taken an ID, so the checkpoint is final after it.
  WHILE to_regclass(format(kept, 'state_' || n)) IS NOT NULL LOOP
    EXECUTE format('DROP SEQUENCE %s', format(kept, 'state_' || n));
    n := n + 1;
  END LOOP;
  end_ms := greatest(pg_sequence_last_value(format(kept, 'checkpoint')), {now_ms}) + 1000;
  EXECUTE format('DROP SEQUENCE %s, %s', format(kept, 'checkpoint'), format(kept, 'server'));

  -- The trigger leads to the pools' table, and so does the view.
  pools := coalesce(
    (SELECT min(tgrelid) FROM pg_trigger WHERE tgfoid = to_regproc(format(own, 'guard'))),
    (SELECT min(refobjid) FROM pg_rewrite AS r JOIN pg_depend ON classid = r.tableoid AND objid = r.oid
      WHERE ev_class = to_regclass(format(kept, 'reservation')) AND refclassid = 'pg_class'::regclass AND refobjid <> ev_class));
  EXECUTE format('DROP VIEW IF EXISTS %s', format(kept, 'reservation'));
  EXECUTE format('DROP FUNCTION IF EXISTS %s() CASCADE', format(own, 'guard'));
  -- Give the node back as a member does, so that its next holder starts above these IDs. If another
  -- generator has reserved it since, it stays so.
  IF pools IS NOT NULL AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = pools AND tgname = '{guard_prefix}' || node || '_' || left(md5(pool_name), 16)) THEN
    EXECUTE format('SELECT value FROM %s WHERE pool = $1 AND name = $2', pools) INTO head USING pool_name, '{head_key}';
    EXECUTE format('INSERT INTO %s VALUES ($1, $2, $3) ON CONFLICT (pool, name) DO NOTHING', pools)
      USING pool_name, '{node_key}' || node, format('{released}', coalesce({head_generation}, '0'), end_ms, md5(random()::text));
    EXECUTE format('DELETE FROM %s WHERE pool = $1 AND name = $2', pools) USING pool_name, '{reserved_key}' || node;
  END IF;
  PERFORM set_config('lock_timeout', callers_timeout, true);
END
