DECLARE
  home text := coalesce({schema}, current_schema());
  prefix text := {prefix};
  pool_name text := {pool};
{declare_tables}  layout text := '{layout}';
  settings text := 'node={node} layout=' || layout || ' pool=' || pool_name;
  guard_name text := '{guard_prefix}{node}_' || left(md5(pool_name), 16);
  callers_timeout text := current_setting('lock_timeout');
  installed text;
  own text;
  kept text;
  states text[];
  made regclass[];
  command text;
  found_text text;
  is_reserved boolean;
  checkpoint_ms bigint;
BEGIN
  IF current_setting('server_version_num')::int < 150000 THEN
    RAISE 'tickflake: this is PostgreSQL %, and issuing IDs needs 15 or later', current_setting('server_version');
  END IF;
  IF home IS NULL THEN
    RAISE 'tickflake: the search_path has no schema that this user may use; name one with --name SCHEMA.tickflake';
  END IF;
  PERFORM set_config('lock_timeout', '5s', true);

{find_or_make_tables}
{names}  IF installed <> settings THEN
    RAISE 'tickflake: %_next_id is installed with "%", not "%"', prefix, installed, settings
      USING HINT = 'Uninstall it first with --remove, or install this one under another --name.';
  END IF;

  SELECT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = pools::regclass AND tgname = guard_name AND tgenabled IN ('O', 'A')) INTO is_reserved;
  IF NOT is_reserved THEN
    EXECUTE format('LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE', pools);
  END IF;

{join_pool}
{reserve}
  -- The state. Installing again leaves it as it is.
  IF kept <> own AND to_regnamespace('{own_schema}') IS NULL THEN
    CREATE SCHEMA {own_schema};
  END IF;
  states := ARRAY(SELECT format(kept, 'state_' || n) FROM generate_series(0, {state_count} - 1) AS n);
  FOREACH found_text IN ARRAY states || format(kept, 'server') LOOP
    IF to_regclass(found_text) IS NULL THEN
      EXECUTE format('CREATE UNLOGGED SEQUENCE %s MINVALUE -4611686018427387904', found_text);
      made := made || found_text::regclass;
    END IF;
  END LOOP;
  IF to_regclass(format(kept, 'checkpoint')) IS NULL THEN
    EXECUTE format('CREATE SEQUENCE %s', format(kept, 'checkpoint'));
    made := made || format(kept, 'checkpoint')::regclass;
    PERFORM setval(format(kept, 'server'), {seal} - 1), nextval(format(kept, 'server')) WHERE installed IS NULL;
  END IF;
  -- A dropped table would take the reservation with it. This view makes DROP TABLE fail.
  IF to_regclass(format(kept, 'reservation')) IS NULL THEN
    EXECUTE format('CREATE VIEW %s AS SELECT %L::text AS pool, {node}::bigint AS node WHERE NOT EXISTS (SELECT FROM %s WHERE false)',
      format(kept, 'reservation'), pool_name, pools);
    made := made || format(kept, 'reservation')::regclass;
  END IF;
  IF checkpoint_ms IS NOT NULL THEN
    PERFORM pg_advisory_xact_lock({lock_class}, format(kept, 'checkpoint')::regclass::int);
    checkpoint_ms := setval(format(kept, 'checkpoint'), greatest(checkpoint_ms, pg_sequence_last_value(format(kept, 'checkpoint'))));
    {park}
  END IF;

  EXECUTE format('CREATE OR REPLACE FUNCTION %s() RETURNS text LANGUAGE sql IMMUTABLE RETURN %L', format(own, 'settings'), 'tickflake 2 ' || settings);
  EXECUTE format('CREATE OR REPLACE FUNCTION %s({parameter}) RETURNS bigint LANGUAGE plpgsql
      SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = {max_wait_ms} AS %L',
    format(own, 'open_tick'),
    format($body$
{open_tick}$body$, states::text, states[1], format(kept, 'checkpoint'), format(kept, 'server'), pools, guard_name, format(own, 'guard')));
{next_id}
{revoke_defaults}
{rights}{readers}
  PERFORM set_config('lock_timeout', callers_timeout, true);
END
