  -- One call gives a role all that it needs to take IDs, wherever the state is.
  EXECUTE format('CREATE OR REPLACE FUNCTION %s(writer text) RETURNS void LANGUAGE plpgsql AS %L', format(own, 'grant'),
    (SELECT 'BEGIN ' || string_agg(format('EXECUTE %L || coalesce(quote_ident(nullif(writer, %L)), writer); ', 'GRANT ' || what || ' TO ', 'PUBLIC'), '') || 'END'
      FROM unnest(ARRAY['USAGE ON SEQUENCE ' || array_to_string(states, ', '), 'EXECUTE ON FUNCTION ' || format(own, 'open_tick'),
        CASE WHEN kept <> own THEN 'USAGE ON SCHEMA {own_schema}' END]) AS what WHERE what IS NOT NULL));
  -- open_tick has its owner's rights, so only roles that may use the state may call it. And only the
  -- owner may set a sequence.
  FOR command IN
    SELECT statement FROM (
      SELECT 1, format('REVOKE ALL ON FUNCTION %s FROM %s CASCADE', format(own, 'open_tick'), coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
        FROM pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner))) WHERE oid = format(own, 'open_tick')::regproc AND grantee <> proowner
      UNION SELECT 2, format('GRANT EXECUTE ON FUNCTION %s TO pg_write_all_data', format(own, 'open_tick'))
      UNION SELECT 2, format('SELECT %s(%L)', format(own, 'grant'), coalesce(pg_get_userbyid(nullif(grantee, 0)), 'public'))
        FROM pg_class, aclexplode(relacl) WHERE oid = states[1]::regclass AND grantee <> relowner AND privilege_type <> 'SELECT'
      UNION SELECT 3, format('REVOKE UPDATE ON %s FROM %s CASCADE', oid::regclass, coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
        FROM pg_class, aclexplode(relacl) WHERE oid = ANY ((states || format(kept, 'checkpoint') || format(kept, 'server'))::regclass[])
          AND grantee <> relowner AND privilege_type = 'UPDATE'
    ) AS s (step, statement) ORDER BY step
  LOOP
    EXECUTE command;
  END LOOP;
