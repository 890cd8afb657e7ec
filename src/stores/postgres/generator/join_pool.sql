  -- A store has one main pool, and any other must say that it is separate.
  IF {separate} THEN
    EXECUTE format('INSERT INTO %s VALUES ($1, $2, $3) ON CONFLICT (pool, name) DO NOTHING', pools)
      USING pool_name, '{separate_key}', '{separate_value}' || md5(random()::text);
  ELSE
    DECLARE
      ours text := '{main_value}' || md5(random()::text);
      stored text;
      other text;
    BEGIN
      -- The read is a write, so that of two pools that arrive at once, the second sees the first.
      EXECUTE format('INSERT INTO %s AS p VALUES ($1, $2, $3) ON CONFLICT (pool, name) DO UPDATE SET value = p.value RETURNING value', pools)
        INTO stored USING '{record_pool}', '{main_key}', ours;
      IF stored = ours THEN
        -- There was no record. If there are pools all the same, only one of them can be the main one.
        EXECUTE format('SELECT min(pool) FROM (SELECT pool FROM %1$s UNION SELECT unnest($1)) AS known WHERE pool NOT IN ($2, $3) '
            'AND NOT EXISTS (SELECT FROM %1$s AS p WHERE p.pool = known.pool AND name = $4) '
            'AND (SELECT bool_or(name = $4) FROM %1$s WHERE pool = $2) IS NOT FALSE', pools)
          INTO other USING ARRAY({guarded_pools}), pool_name, '{record_pool}', '{separate_key}';
      ELSIF NOT starts_with(stored, '{value_prefix}') OR {stored_name} IS NULL THEN
        RAISE 'tickflake: %', {damaged};
      ELSIF {stored_name} <> {our_name} THEN
        SELECT convert_from(string_agg(CASE length(part[1]) WHEN 3 THEN decode(substr(part[1], 2), 'hex') ELSE part[1]::bytea END, ''), 'UTF8')
          INTO other FROM regexp_matches({stored_name}, '%..|.', 'g') AS part;
      ELSE
        -- The database issues at once, so the pool's place is settled.
        EXECUTE format('UPDATE %s SET value = $3 WHERE pool = $1 AND name = $2', pools) USING '{record_pool}', '{main_key}', ours;
      END IF;
      IF other IS NOT NULL THEN
        RAISE 'tickflake: pool_mismatch: %', format({mismatch}, other, pool_name);
      END IF;
    END;
  END IF;
