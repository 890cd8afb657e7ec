  -- Two things keep members off the node: a row, which outlives DROP TRIGGER, and a trigger, which
  -- outlives TRUNCATE. A member whose write the trigger skips sees a lost race, and takes another node.
  EXECUTE format('CREATE OR REPLACE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql AS %L', format(own, 'guard'), $body$
    BEGIN
      IF NEW.name <> '{head_key}' THEN
        RETURN NULL;
      ELSIF {new_layout} IS DISTINCT FROM TG_ARGV[2] THEN
        RAISE 'the database issues IDs in this pool, so clients must use its layout, %', TG_ARGV[2];
      END IF;
      RETURN NEW;
    END$body$);
  SELECT tgfoid::regproc::text INTO found_text FROM pg_trigger
    WHERE tgrelid = pools::regclass AND tgfoid <> (format(own, 'guard') || '()')::regprocedure
      AND right(tgname, 17) = right(guard_name, 17)
      AND (tgname = guard_name OR position(convert_to(layout, 'UTF8') || decode('00', 'hex') IN tgargs) = 0);
  IF FOUND THEN
    RAISE 'tickflake: in the pool "%", another generator has node {node} or a different layout; its trigger calls %', pool_name, found_text
      USING HINT = 'Pass another --node and the same --layout, or uninstall that generator with --remove.';
  END IF;

  IF NOT is_reserved THEN
    DECLARE
      now_ms bigint := {now_ms};
      head text;
      lease text;
      is_unsettled boolean;
      had_generator boolean;
    BEGIN
      -- These two reads are writes, so that they fail rather than miss a row that is newer than the snapshot.
      EXECUTE format('INSERT INTO %s AS p VALUES ($1, $2, $3) ON CONFLICT (pool, name) DO UPDATE SET value = p.value RETURNING value', pools)
        INTO lease USING pool_name, '{node_key}', '';
      EXECUTE format('DELETE FROM %s WHERE pool = $1 AND name = $2', pools) USING pool_name, '{node_key}';
      -- The pool is unsettled if data may have been lost since the head was written.
      EXECUTE format('SELECT value, NOT EXISTS (SELECT FROM %s AS t WHERE age(t.xmin) >= age(p.xmin)) FROM %s AS p WHERE pool = $1 AND name = $2 FOR UPDATE', token, pools)
        INTO head, is_unsettled USING pool_name, '{head_key}';
      EXECUTE format('SELECT EXISTS (SELECT FROM %s WHERE pool = $1 AND name = $2)', pools) INTO had_generator USING pool_name, '{reserved_key}';

      IF NOT starts_with(head, '{value_prefix}') OR lease <> '' AND NOT starts_with(lease, '{value_prefix}') THEN
        RAISE 'tickflake: the pool "%" is damaged, or from a newer release', pool_name
          USING HINT = 'Run `tickflake pool status` with the latest release.';
      ELSIF {head_layout} <> layout THEN
        RAISE 'tickflake: the pool "%" has the layout %, not %', pool_name, {head_layout}, layout
          USING HINT = 'Pass that layout in --layout. For a second layout, pass --pool NAME --separate.';
      ELSIF {lease_owner} IS NOT NULL AND {lease_end} > now_ms THEN
        RAISE 'tickflake: node {node} of the pool "%" is held by process % on %, for % ms more', pool_name,
            {lease_pid}, {lease_host}, {lease_end} - now_ms
          USING HINT = 'Choose another node, or stop that process first.';
      ELSIF head IS NULL AND installed IS NULL AND {needs_pool} THEN
        RAISE 'tickflake: this database has no pool "%", so nothing would keep the other writers off node {node}', pool_name
          USING HINT = 'If they will lease from this database, use --generator, or run `tickflake pool create` first. '
            'If they lease from another store, exclude node {node} from their --nodes and pass --separate.';
      END IF;

      -- Start after every ID that the node's last user may have issued. A generator whose trigger is gone
      -- goes on for a second.
      checkpoint_ms := greatest(now_ms + 1, {epoch_ms}, {lease_end}, {head_floor},
        CASE WHEN is_unsettled OR {head_floor} IS NULL THEN now_ms + {head_ttl} + {margin_ms} END,
        CASE WHEN had_generator AND installed IS NULL THEN now_ms + 1000 END);
      IF checkpoint_ms > now_ms + {max_wait_ms} THEN
        RAISE WARNING 'tickflake: the first ID can be issued at %, and calls fail until then', to_timestamp(checkpoint_ms / 1000 + 1)
          USING DETAIL = 'The layout starts then, or a client may hold a lease on the node until then.';
      END IF;
    END;
  END IF;
  IF NOT is_reserved OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = pools::regclass AND tgname = guard_name AND (tgnargs > 3) <> {separate}) THEN
    EXECUTE format('CREATE OR REPLACE TRIGGER %I BEFORE INSERT OR UPDATE ON %s FOR EACH ROW WHEN (NEW.pool = %3$L AND NEW.name IN (%4$L, %5$L)) EXECUTE FUNCTION %6$s(%3$L, %7$L, %8$L%9$s)',
      guard_name, pools, pool_name, '{head_key}', '{node_key}', format(own, 'guard'), '{node}', layout, CASE WHEN {separate} THEN ', separate' END);
  END IF;
  EXECUTE format('INSERT INTO %s VALUES ($1, $2, $3) ON CONFLICT (pool, name) DO UPDATE SET value = $3', pools) USING pool_name, '{reserved_key}', layout;
